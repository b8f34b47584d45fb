//! What travels between phiscope and its workers: frames on streams, descriptors in packets.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, SockFlag, SockType, recvmsg,
    sendmsg, socketpair,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Appends `value` to `buffer` as one frame.
pub fn encode(buffer: &mut Vec<u8>, value: &impl Serialize) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    postcard::to_io(value, &mut *buffer).expect("plain data fits a vector");
    let length = (buffer.len() - start - 4) as u32;
    buffer[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub fn write(stream: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut buffer = Vec::new();
    encode(&mut buffer, value);
    stream.write_all(&buffer)
}

/// The next frame. A writer may die at any moment, so a cut-off frame is the end of the stream.
pub fn read<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<Option<T>> {
    let mut length = [0; 4];
    let mut body = Vec::new();
    let filled = stream.read_exact(&mut length).and_then(|()| {
        body.resize(u32::from_le_bytes(length) as usize, 0);
        stream.read_exact(&mut body)
    });
    match filled {
        Ok(()) => postcard::from_bytes(&body)
            .map(Some)
            .map_err(io::Error::other),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn packet_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(socketpair(
        AddressFamily::Unix,
        SockType::SeqPacket,
        None,
        SockFlag::SOCK_CLOEXEC,
    )?)
}

/// A number, with open descriptors.
pub struct Packet {
    pub word: i32,
    pub descriptors: Vec<OwnedFd>,
}

pub fn send(socket: &impl AsFd, word: i32, descriptors: &[RawFd]) -> io::Result<()> {
    let rights = [ControlMessage::ScmRights(descriptors)];
    let socket = socket.as_fd().as_raw_fd();
    let word = word.to_le_bytes();
    sendmsg::<()>(
        socket,
        &[IoSlice::new(&word)],
        &rights,
        MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    Ok(())
}

/// The next packet, or `None` once the other end is closed.
pub fn receive(socket: &impl AsFd) -> Option<Packet> {
    let mut word = [0; 4];
    let mut space = nix::cmsg_space!([RawFd; 3]);
    let mut parts = [IoSliceMut::new(&mut word)];
    let mut descriptors = Vec::new();
    loop {
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        match recvmsg::<()>(
            socket.as_fd().as_raw_fd(),
            &mut parts,
            Some(&mut space),
            flags,
        ) {
            Err(Errno::EINTR) => {}
            Ok(message) if message.bytes > 0 => {
                for control in message.cmsgs().ok()? {
                    if let ControlMessageOwned::ScmRights(received) = control {
                        // SAFETY: the kernel has just opened these for this process.
                        let own = |raw| unsafe { OwnedFd::from_raw_fd(raw) };
                        descriptors.extend(received.into_iter().map(own));
                    }
                }
                break;
            }
            _ => return None,
        }
    }
    Some(Packet {
        word: i32::from_le_bytes(word),
        descriptors,
    })
}
