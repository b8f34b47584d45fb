//! What several checks need to know, found out once, by whichever asks first.

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};

use super::known::{self, Known};
use super::vendors::{Icd, Rules};
use super::{Scope, side_by_side};
use crate::opencl::Device;
use crate::opencl::probe::{self, Depth, Loader, Probed, Setting};
use crate::worker::Cancel;

pub struct Machine<'a> {
    pub scope: &'a Scope,
    pub cancel: &'a Cancel,
    loading: OnceLock<Result<Loading>>,
    drivers: OnceLock<Result<Vec<Driver>>>,
}

pub struct Loading {
    /// Or why there is none.
    pub loader: Result<Loader, String>,
    pub rules: Rules,
    /// All that the loader reads, in its order.
    pub icds: Vec<Icd>,
}

/// An `.icd`, and what it did alone.
pub struct Driver {
    pub icd: Icd,
    pub known: Option<&'static Known>,
    /// None if it names no library.
    pub probed: Option<Probed>,
}

impl Driver {
    /// Its library and its probe, if that lived to list its devices.
    pub fn loaded(&self) -> Option<(&OsString, &Probed)> {
        let probed = self.probed.as_ref()?;
        let library = self.icd.library.as_ref().ok()?;
        (probed.refusal.is_none() && probed.death.is_none()).then_some((library, probed))
    }
}

pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name)
}

fn shared<T>(cell: &OnceLock<Result<T>>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    let found = cell.get_or_init(find).as_ref();
    found.map_err(|error| anyhow!("{error:#}"))
}

impl<'a> Machine<'a> {
    pub fn new(scope: &'a Scope, cancel: &'a Cancel) -> Self {
        Self {
            scope,
            cancel,
            loading: OnceLock::new(),
            drivers: OnceLock::new(),
        }
    }

    pub fn loading(&self) -> Result<&Loading> {
        shared(&self.loading, || {
            let loader = probe::loader(self.scope.patience, self.cancel)?;
            let code = loader.as_ref().ok().map(|it| std::fs::read(&it.path));
            let rules = code.transpose()?.map(|it| Rules::of(&it));
            let rules = rules.unwrap_or_default();
            Ok(Loading {
                icds: rules.icds(&variable),
                loader,
                rules,
            })
        })
    }

    /// Whether a driver's devices can be looked at apart from the others'.
    pub fn can_isolate(&self) -> Result<bool> {
        let loading = self.loading()?;
        Ok(loading.loader.is_ok() && loading.rules.reads_vendors)
    }

    pub fn probe(
        &self,
        libraries: &[OsString],
        settings: &[Setting],
        depth: Depth,
    ) -> Result<Probed> {
        let depth = match self.can_isolate()? {
            true => depth,
            false => Depth::Open,
        };
        probe::drivers(libraries, settings, depth, self.scope.patience, self.cancel)
    }

    pub fn drivers(&self) -> Result<&[Driver]> {
        let try_alone = |icd: &Icd| {
            let library = icd.library.as_ref().ok();
            let probe = |it| self.probe(std::slice::from_ref(it), &[], Depth::Run);
            Ok(Driver {
                probed: library.map(probe).transpose()?,
                known: library.and_then(|library| known::by_library(library)),
                icd: icd.clone(),
            })
        };
        let find = || {
            let tried = side_by_side(&self.loading()?.icds, try_alone);
            tried.into_iter().collect()
        };
        shared(&self.drivers, find).map(Vec::as_slice)
    }

    pub fn devices(&self) -> Result<Vec<&Device>> {
        let loaded = self.drivers()?.iter().filter_map(Driver::loaded);
        Ok(loaded.flat_map(|(_, probed)| &probed.devices).collect())
    }
}
