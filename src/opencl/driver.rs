//! The worker's side: calls into the OpenCL loader.

use std::ptr::{null, null_mut};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, ClError};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use serde_bytes::ByteBuf;

use super::{Answer, Argument, Code, Device, Dispatch, Request};
use crate::worker::serve;

/// The whole life of a worker. Drivers start threads, so each is loaded only after the fork.
pub fn worker_main() -> ! {
    match serve::root() {
        Request::Devices => serve::send(
            &all()
                .into_iter()
                .map(|(_, device)| device)
                .collect::<Vec<_>>(),
        ),
        Request::Probe(task) => super::inspect::carry_out(task),
        Request::Run {
            device,
            code,
            dispatches,
            patience,
        } => match build(device, &code) {
            Err(answer) => serve::send(&answer),
            Ok((context, program)) => {
                serve::send(&Answer::Done(Vec::new()));
                for mut dispatch in dispatches {
                    serve::swap_alarm(patience);
                    serve::send(&match launch(&context, &program, &mut dispatch) {
                        Ok(buffers) => Answer::Done(buffers),
                        Err(
                            error @ ClError(CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE),
                        ) => Answer::Refused(format!("this local size ({error})")),
                        Err(error) => Answer::Failed(format!("the driver gave {error}")),
                    });
                }
            }
        },
    }
    serve::exit(0)
}

pub(super) fn all() -> Vec<(opencl3::device::Device, Device)> {
    let mut found = Vec::new();
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
            let device = opencl3::device::Device::new(id);
            let kind = device.dev_type().unwrap_or_default();
            let described = Device {
                place: found.len(),
                platform: platform.name().unwrap_or_default(),
                name: device.name().unwrap_or_default(),
                vendor: device.vendor().unwrap_or_default(),
                is_gpu: kind & CL_DEVICE_TYPE_GPU != 0,
                is_cpu: kind & CL_DEVICE_TYPE_CPU != 0,
                vendor_id: device.vendor_id().unwrap_or_default(),
                version: device.version().unwrap_or_default(),
                is_available: device.available().unwrap_or(true),
                has_compiler: device.compiler_available().unwrap_or(true),
                extensions: device.extensions().unwrap_or_default(),
                largest_group: device.max_work_group_size().unwrap_or(1) as u64,
            };
            found.push((device, described));
        }
    }
    found
}

pub(super) fn build(place: usize, code: &Code) -> Result<(Context, Program), Answer> {
    let (device, _) = all()
        .into_iter()
        .nth(place)
        .ok_or(Answer::Failed("the device has gone".into()))?;
    let context = Context::from_device(&device)
        .map_err(|error| Answer::Failed(format!("the driver gave {error} for a context")))?;
    let (program, options) = match code {
        Code::Source { text, options } => (Program::create_from_source(&context, text), &**options),
        // SAFETY: the device is the context's own, and has one binary.
        Code::Binary(bytes) => (
            unsafe { Program::create_from_binary(&context, context.devices(), &[bytes]) },
            "",
        ),
    };
    let mut program = program.map_err(|error| Answer::NotBuilt(error.to_string()))?;
    match program.build(context.devices(), &options.replace('\0', "")) {
        Ok(()) => Ok((context, program)),
        Err(error) => Err(Answer::NotBuilt(format!(
            "{}\n{error}",
            program.get_build_log(device.id()).unwrap_or_default()
        ))),
    }
}

pub(super) fn launch(
    context: &Context,
    program: &Program,
    dispatch: &mut Dispatch,
) -> Result<Vec<ByteBuf>, ClError> {
    #[allow(deprecated, reason = "OpenCL 1.x drivers have only this call")]
    let queue = CommandQueue::create_default(context, 0)?;
    let kernel = Kernel::create(program, &dispatch.kernel)?;
    let mut buffers = Vec::new();
    // SAFETY: every pointer comes with its true length, and outlives its call. What the kernel
    // itself does can harm only this worker.
    unsafe {
        for (place, argument) in (0..).zip(&mut dispatch.arguments) {
            match argument {
                Argument::Value(bytes) => {
                    set_kernel_arg(kernel.get(), place, bytes.len(), bytes.as_ptr().cast())?
                }
                Argument::Local(size) => set_kernel_arg(kernel.get(), place, *size, null())?,
                Argument::Null => kernel.set_arg(place, &null_mut::<()>())?,
                Argument::Buffer(bytes) => {
                    let buffer = Buffer::<u8>::create(
                        context,
                        CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                        bytes.len(),
                        bytes.as_mut_ptr().cast(),
                    )?;
                    kernel.set_arg(place, &buffer.get())?;
                    buffers.push((buffer, std::mem::take(bytes)));
                }
            }
        }
        let Dispatch {
            global,
            local,
            offset,
            ..
        } = dispatch;
        queue
            .enqueue_nd_range_kernel(
                kernel.get(),
                global.len() as u32,
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )?
            .wait()?;
        buffers
            .into_iter()
            .map(|(buffer, mut bytes)| {
                queue
                    .enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut bytes, &[])
                    .map(|_| bytes)
            })
            .collect()
    }
}
