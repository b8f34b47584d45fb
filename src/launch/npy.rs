//! NumPy's `.npy`: a short header, and then the raw array.

use anyhow::{Context, Result, bail};

use super::Scalar;

const TYPES: [(&str, Scalar); 12] = [
    ("i1", Scalar::Char),
    ("u1", Scalar::Uchar),
    ("b1", Scalar::Uchar),
    ("i2", Scalar::Short),
    ("u2", Scalar::Ushort),
    ("i4", Scalar::Int),
    ("u4", Scalar::Uint),
    ("i8", Scalar::Long),
    ("u8", Scalar::Ulong),
    ("f2", Scalar::Half),
    ("f4", Scalar::Float),
    ("f8", Scalar::Double),
];

/// Leaves only the array, and gives its type. Bytes of any other kind stay as they are.
pub(super) fn unwrap(bytes: &mut Vec<u8>) -> Result<Option<Scalar>> {
    let Some(&[version, _, a, b, c, d, ..]) = bytes.strip_prefix(b"\x93NUMPY") else {
        return Ok(None);
    };
    let (start, length) = if version == 1 {
        (10, [a, b, 0, 0])
    } else {
        (12, [a, b, c, d])
    };
    let end = start + u32::from_le_bytes(length) as usize;
    let header = String::from_utf8_lossy(bytes.get(start..end).context("its header is cut off")?)
        .replace(' ', "");
    let field = |key: &str, close: char| {
        header
            .split_once(key)
            .and_then(|(_, rest)| rest.split(close).next())
    };
    let (order, name) = field("'descr':'", '\'')
        .and_then(|descr| descr.split_at_checked(1))
        .context("its array is not one of plain numbers")?;
    let &(_, scalar) = TYPES
        .iter()
        .find(|(known, _)| *known == name)
        .with_context(|| format!("OpenCL has no type like its '{name}'"))?;
    let sizes = field("'shape':(", ')')
        .context("its header has no shape")?
        .split_terminator(',');
    let sizes: Vec<usize> = sizes
        .map(str::parse)
        .collect::<Result<_, _>>()
        .context("its shape is not a list of numbers")?;
    if header.contains("'fortran_order':True") && sizes.len() > 1 {
        bail!("its array is in Fortran's order; save numpy.ascontiguousarray of it");
    }
    if sizes
        .iter()
        .try_fold(scalar.size(), |all, &size| all.checked_mul(size))
        != Some(bytes.len() - end)
    {
        bail!(
            "its {} bytes of data do not fit the shape {sizes:?}",
            bytes.len() - end
        );
    }
    bytes.drain(..end);
    if order == ">" {
        bytes.chunks_mut(scalar.size()).for_each(<[u8]>::reverse);
    }
    Ok(Some(scalar))
}
