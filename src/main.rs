use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    if args
        .next()
        .is_some_and(|first| first == phiscope::worker::ARGUMENT)
    {
        match args.next() {
            Some(library) if library == phiscope::opencl::WORKER => phiscope::opencl::worker_main(),
            library => phiscope::llvm::worker_main(library.as_deref().map(Path::new)),
        }
    }
    phiscope::cli::main()
}
