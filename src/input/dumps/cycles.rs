//! Blender's Cycles: the source that it dumps under `CYCLES_OPENCL_DEBUG`, and the kernels of its tree.
//!
//! A dump has its includes pasted in, but not its build options, which depend on the platform.

use crate::input::spot::Spot;
use crate::input::{Dialect, Input, Kind};

const PLATFORMS: [&str; 4] = ["AMD", "NVIDIA", "INTEL_CPU", "APPLE"];

pub(super) fn recognise(input: &mut Input, _: &Spot) {
    let (text, record) = (&input.text, &mut input.record);
    if input.kind != Kind::Source || record.has_headers {
        return;
    }
    let driver = match record.dialect {
        Dialect::Hip => "-DHIPCC",
        Dialect::Cuda => "-DNVCC",
        _ => "",
    };
    if !driver.is_empty() && text.contains("\"kernel/device/gpu/kernel.h\"") {
        record.origin = Some("a kernel of Cycles".into());
        let always = [
            driver,
            "-std=c++17",
            "-ffast-math",
            "-Wno-parentheses-equality",
            "-Wno-unused-value",
        ];
        record.options.extend(always.map(str::to_owned));
        return;
    }
    let is_dump =
        text.contains("#define __KERNEL_OPENCL__") && text.contains("#define CCL_NAMESPACE_BEGIN");
    if !is_dump && !text.contains("kernel_compat_opencl.h\"") {
        return;
    }
    record.origin.get_or_insert(
        if is_dump {
            "a dump of Cycles"
        } else {
            "a kernel of Cycles"
        }
        .into(),
    );
    if record
        .options
        .iter()
        .any(|option| option.contains("__KERNEL_OPENCL_"))
    {
        return;
    }
    // The split kernel came with other options than the megakernel had.
    let is_later = text.contains("kernel/kernel_compat_opencl.h\"");
    let maths = if is_later {
        "-cl-no-signed-zeros -cl-mad-enable"
    } else {
        "-cl-fast-relaxed-math"
    };
    let split = if text.contains("kernel_split_common.h\"") {
        " -D__SPLIT_KERNEL__ -D__COMPUTE_DEVICE_GPU__"
    } else {
        ""
    };
    // Only a run with debugging on writes a dump.
    let debug = if is_dump {
        " -D__KERNEL_OPENCL_DEBUG__"
    } else {
        ""
    };
    record.offers = PLATFORMS
        .map(|platform| format!("-D__KERNEL_OPENCL_{platform}__ {maths}{split}{debug}"))
        .into();
}
