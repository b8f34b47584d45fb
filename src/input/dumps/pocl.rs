//! PoCL's kernel cache: `XX/HASH/program.bc` for each build and, for each kernel and work-group size,
//! `KERNEL/X-Y-Z…/KERNEL.so`. With `POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES=1` the work-group function
//! `parallel.bc` and its object stay beside that. The build options go only into the hash.

use crate::input::Input;
use crate::input::spot::Spot;

pub(super) fn recognise(input: &mut Input, spot: &Spot) {
    let Ok(folder) = spot.folder().canonicalize() else {
        return;
    };
    let is_build = |folder: &std::path::Path| {
        folder.join("program.bc").is_file() && folder.join("last_accessed").is_file()
    };
    let (name, record) = (spot.file_name(), &mut input.record);
    if name == "program.bc" && is_build(&folder) {
        record.origin = Some("PoCL's program, with its builtins".into());
    } else if let [size, kernel, build] = Vec::from_iter(folder.ancestors().take(3))[..]
        && is_build(build)
    {
        let [size, kernel] =
            [size, kernel].map(|folder| folder.file_name().unwrap_or_default().to_string_lossy());
        let sizes: Vec<&str> = size.split('-').take(3).collect();
        let size = if sizes[0] == "0" {
            "any size".into()
        } else {
            sizes.join("x")
        };
        record.origin = Some(format!("PoCL's {kernel} for work-groups of {size}"));
        record.minor = name != "parallel.bc";
    } else if name.starts_with("tempfile_") && name.ends_with(".cl") {
        record.origin = Some("PoCL's copy of the source".into());
        record
            .notes
            .push("PoCL does not record the build options; give them with --options".into());
    }
}
