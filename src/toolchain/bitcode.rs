//! Reads which LLVM wrote a bitcode file, from the identification block that opens it (LLVM 3.8 on).

use std::io::Read;
use std::path::Path;

/// The major version of the LLVM that wrote `bitcode`.
pub fn producer(bitcode: &[u8]) -> Option<u32> {
    const CHAR6: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    // The magic, entry to block 13 with 5-bit ids, its length, then a 27-bit abbreviation.
    let body = bitcode
        .strip_prefix(b"BC\xc0\xde\x35\x14\x00\x00")?
        .get(4..)?;
    let mut bits = body
        .iter()
        .flat_map(|byte| (0..8).map(move |bit| u32::from(byte >> bit & 1)))
        .skip(27);
    let mut fixed =
        |width: u32| (0..width).try_fold(0, |sum, place| Some(sum | bits.next()? << place));
    // A name with other characters than those of CHAR6 is written without the abbreviation.
    let abbreviated = fixed(5)? == 4;
    let mut number = |variable: bool| match fixed(6)? {
        low if variable && low >= 32 => Some(low - 32 + (fixed(6)? << 5)),
        low => Some(low),
    };
    if !abbreviated {
        number(true)?;
    }
    let name: String = (0..number(true)?)
        .map(|_| {
            number(!abbreviated).map(|code| {
                char::from(if abbreviated {
                    CHAR6[code as usize]
                } else {
                    code as u8
                })
            })
        })
        .collect::<Option<_>>()?;
    name.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

pub fn producer_of_file(path: &Path) -> Option<u32> {
    let mut start = Vec::new();
    std::fs::File::open(path)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    producer(&start)
}
