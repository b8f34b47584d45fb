//! The stock command for a compile: what phiscope runs when it has no library, and what it prints
//! so that a finding can be checked without it.

use std::path::Path;

use anyhow::Result;

use crate::llvm::protocol::{Compile, Tool};
use crate::toolchain::Toolchain;
use crate::worker::Program;

/// The first `opt` whose `-passes` runs the pipeline that its users get.
const NEW_MANAGER: u32 = 13;

impl Tool {
    pub fn program_name(&self) -> &'static str {
        if matches!(self, Self::Opt { .. }) {
            "opt"
        } else {
            "llc"
        }
    }
}

impl Toolchain {
    /// A program as a user would type it: by its name on the `PATH` if that is the same file.
    pub fn typed_name(&self, name: &str) -> String {
        let versioned = format!("{name}-{}", self.major);
        let own = if name == "clang" {
            self.clang.clone()
        } else {
            self.program(name).ok()
        };
        let Some(own) = own else { return versioned };
        let real = |path: &Path| path.canonicalize().ok();
        let folders: Vec<_> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let on_path =
            |name: &&str| folders.iter().find_map(|folder| real(&folder.join(name))) == real(&own);
        [&versioned, name]
            .into_iter()
            .find(on_path)
            .map_or_else(|| own.display().to_string(), str::to_owned)
    }

    /// The arguments of `compile`'s program, less the input and the output.
    pub fn arguments(&self, compile: &Compile) -> Vec<String> {
        let target = &compile.target;
        let triple = if target.stated {
            &String::new()
        } else {
            &target.triple
        };
        let flags = [
            ("-mtriple", triple),
            ("-mcpu", &target.cpu),
            ("-mattr", &target.features),
        ];
        let mut words: Vec<String> = flags
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(flag, value)| format!("{flag}={value}"))
            .collect();
        match &compile.tool {
            Tool::Opt { passes, text } => {
                if self.major < NEW_MANAGER {
                    let flag = |pass: &str| {
                        format!(
                            "-{}",
                            pass.strip_prefix("default<")
                                .map_or(pass, |level| level.trim_end_matches('>'))
                        )
                    };
                    words.extend(passes.split(',').filter(|pass| !pass.is_empty()).map(flag));
                } else if !passes.is_empty() {
                    words.push(format!("-passes={passes}"));
                }
                words.extend(text.then(|| "-S".into()));
            }
            Tool::Llc { object } => {
                words.push(format!("-{}", compile.level.for_codegen()));
                words.extend(object.then(|| "-filetype=obj".into()));
                words.extend(compile.code.mir.then(|| "-x=mir".into()));
            }
        }
        words.extend(compile.args.iter().cloned());
        words
    }

    /// The whole command, for a shell.
    pub fn command(&self, compile: &Compile, input: &str, output: &str) -> Vec<String> {
        let program = self.typed_name(compile.tool.program_name());
        [program]
            .into_iter()
            .chain(self.arguments(compile))
            .chain([input, "-o", output].map(str::to_owned))
            .collect()
    }

    pub(in crate::toolchain) fn is_legacy(&self, tool: &Tool) -> bool {
        matches!(tool, Tool::Llc { .. }) || self.major < NEW_MANAGER
    }

    /// The program, reading the code from standard input.
    pub fn bare_program(&self, compile: &Compile, more: &[String]) -> Result<Program> {
        let mut program = Program::new([self.program(compile.tool.program_name())?]);
        let args = self
            .arguments(compile)
            .into_iter()
            .chain(more.iter().cloned())
            .chain(["-o", "-", "-"].map(str::to_owned));
        program.words.extend(args.map(Into::into));
        // A module with no name of its own takes its file's. On the first line, this moves no other.
        let code = &compile.code;
        if !code.is_bitcode()
            && !code.mir
            && self.major >= 4
            && memchr::memmem::find(&code.bytes, b"source_filename").is_none()
        {
            let escaped: String = code
                .name
                .bytes()
                .map(|byte| format!("\\{byte:02X}"))
                .collect();
            program
                .stdin
                .extend(format!("source_filename = \"{escaped}\" ").bytes());
        }
        program.stdin.extend(code.bytes.iter());
        program.environment.extend(
            self.shared_library
                .then(|| ("LLVM_DISABLE_SYMBOLIZATION".into(), "1".into())),
        );
        Ok(program)
    }

    /// The same, with its pass manager's log on.
    pub(super) fn logging_program(&self, compile: &Compile, more: &[String]) -> Result<Program> {
        let log = if self.is_legacy(&compile.tool) {
            "-debug-pass=Executions"
        } else {
            "-debug-pass-manager"
        };
        Ok(Program {
            talkative: true,
            ..self.bare_program(compile, &[&[log.to_owned()], more].concat())?
        })
    }
}

/// An old `opt` writes text with a pass, which is no step.
pub(super) fn is_output_printer(title: &str) -> bool {
    title.eq_ignore_ascii_case("Print Module IR") || title == "Print module to stderr"
}

pub(super) fn with_module_name(output: Vec<u8>, name: &str) -> Vec<u8> {
    match output.strip_prefix(b"; ModuleID = '<stdin>'") {
        Some(rest) => [format!("; ModuleID = '{name}'").as_bytes(), rest].concat(),
        None => output,
    }
}
