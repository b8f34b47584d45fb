//! Whether the IR at a step is valid, from a program's dump of it.

use anyhow::Result;

use crate::analysis::damage;
use crate::analysis::flow::Flow;
use crate::listing::{Language, Listing};
use crate::llvm::protocol::{Code, Moment, Take};
use crate::toolchain::Replay;

impl Replay<'_> {
    fn dump(&self, what: &Take, moment: Moment) -> Result<Option<String>> {
        let mut dump = None;
        let taken = self.take_from_dumps(what, &[moment], &mut |_, text| dump = text);
        self.cancel.check()?;
        Ok(dump
            .filter(|_| taken.is_ok())
            .map(|text| String::from_utf8_lossy(&text).into_owned()))
    }

    pub(in crate::toolchain) fn complaint_from_dump(
        &self,
        moment: Moment,
        function: Option<&str>,
    ) -> Result<Option<String>> {
        if self.steps[moment.step as usize].machine && moment.after {
            return Ok(None);
        }
        let module = self.dump(&Take::Module, moment)?;
        if let Some(module) = module
            .as_ref()
            .filter(|text| text.starts_with("; ModuleID"))
        {
            let read = self
                .toolchain
                .print(&Code::ir("the IR", module.as_bytes()), self.cancel)
                .err()
                .map(|error| error.to_string());
            self.cancel.check()?;
            // The inliner leaves a dead function behind as a declaration that may not be one.
            return Ok(read
                .filter(|error| !error.contains("invalid linkage for function declaration"))
                .map(|error| report_in(&error)));
        }
        // An old LLVM prints no whole module here, so its verifier cannot be asked.
        let Some(text) = function
            .map(|name| self.dump(&Take::Function(name.into()), moment))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let listing = Listing::parse(text);
        if listing.language != Language::Ir {
            return Ok(None);
        }
        let found = listing
            .function_ids()
            .flat_map(|function| damage::find(&listing, &Flow::of(&listing, function)))
            .next();
        Ok(found.map(|damage| format!("{}\n{}", damage.message, listing.line(damage.line))))
    }
}

/// The verifier's or the parser's own words, out of the error about them.
fn report_in(error: &str) -> String {
    let said = error.split_once("the IR: ").map_or(error, |(_, said)| said);
    let (first, rest) = said.split_once('\n').unwrap_or((said, ""));
    format!(
        "{}\n{rest}",
        first
            .rsplit_once("error: ")
            .map_or(first, |(_, message)| message)
    )
}
