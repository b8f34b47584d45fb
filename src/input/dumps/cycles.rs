//! Blender's Cycles: the source that it dumps under `CYCLES_OPENCL_DEBUG`, and the kernels of its tree.
//!
//! A dump has its includes pasted in, but not its build options, which depend on the platform.

use crate::input::spot::Spot;
use crate::input::{Dialect, Input, Kind};

const PLATFORMS: [&str; 4] = ["AMD", "NVIDIA", "INTEL_CPU", "APPLE"];

/// Cycles defines four of CUDA's casts again, which nvcc allows and clang does not. These macros give
/// them one name in CUDA's headers and another once Cycles' own have defined `__KERNEL_CUDA__`.
fn own_casts() -> impl Iterator<Item = String> {
    let joins = ["-DCCL_GLUE(a,b)=a##b", "-DCCL_NAME(a,b)=CCL_GLUE(a,b)"].map(str::to_owned);
    let casts = [
        "float_as_int",
        "int_as_float",
        "float_as_uint",
        "uint_as_float",
    ];
    let renamed = casts.map(|cast| format!("-D__{cast}=CCL_NAME({cast}_,__KERNEL_CUDA__)"));
    joins.into_iter().chain(renamed)
}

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
        if record.dialect == Dialect::Cuda {
            record.options.extend(own_casts());
        }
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
