//! Keeps launches as a piglit test that expects the reference's outputs.

use std::path::Path;

use anyhow::Result;

use super::{Baseline, Subject};
use crate::exec::Output;
use crate::launch::{Expected, Launch, Tolerance, piglit_text};
use crate::llvm::program::Passing;
use crate::output;

impl Subject {
    pub fn save(&self, baselines: &[Baseline], path: &Path) -> Result<()> {
        self.sources()
            .try_for_each(|source| output::check(path, source))?;
        let launches: Vec<Launch> = baselines.iter().map(Baseline::recorded).collect();
        let config = [("build_options", &*self.build_options())];
        let text = piglit_text(&self.variant.input.name(), &config, &launches);
        output::write(path, text.as_bytes())
    }
}

impl Baseline {
    /// The launch, expecting what the reference gives.
    pub fn recorded(&self) -> Launch {
        let mut launch = Launch {
            local: Some(self.grid.local),
            ..self.launch.clone()
        };
        for (place, buffer) in launch.buffers_mut() {
            let written = |output: &&Output| {
                buffer
                    .initial
                    .as_ref()
                    .is_none_or(|data| data.bytes != output.bytes)
            };
            let read_only =
                self.kernel.parameters[place].passing == Passing::Buffer { read_only: true };
            let output = self
                .outputs()
                .map(|outputs| &outputs[&place])
                .filter(|output| written(output) || buffer.expected.is_some() || !read_only);
            let scalar = buffer.element.scalar;
            let whole = output.filter(|output| {
                buffer
                    .element
                    .places(buffer.size)
                    .all(|index| output.get(scalar, index).is_some())
            });
            buffer.expected = whole.map(|output| {
                let ulps = scalar
                    .format()
                    .map(|_| self.leeway().widest(place, scalar))
                    .filter(|&ulps| ulps > 0);
                Expected {
                    bytes: output.bytes.clone(),
                    tolerance: ulps.map(Tolerance::Ulps),
                }
            });
        }
        launch
    }
}
