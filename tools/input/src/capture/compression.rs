//! Compressed input, for captures and logs alike.

use std::io::{self, Read};

/// The bytes that tell a format.
const MAGIC: usize = 5;
const NOT_READ: [(&[u8], &str); 4] =
    [(b"PK\x03\x04", "zip"), (b"7z\xbc\xaf", "7z"), (b"\x04\x22\x4d\x18", "lz4"), (b"BZh", "bzip2")];

/// Undoes gzip, zstd or xz, and passes other bytes on as they are. For a format that is known and
/// not read, such as zip, the error names it.
pub fn decompress<'a>(mut input: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut start = Vec::new();
    input.by_ref().take(MAGIC as u64).read_to_end(&mut start)?;
    if let Some((_, name)) = NOT_READ.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!(
            "{name} is not read: unpack it first, or use gzip, zstd or xz"
        )));
    }
    let input = io::Cursor::new(start.clone()).chain(input);
    // Each decoder reads on through files that were joined with `cat`.
    Ok(match start[..] {
        [0x1f, 0x8b, _, _, _] => Box::new(flate2::read::MultiGzDecoder::new(input)),
        [0x28, 0xb5, 0x2f, 0xfd, _] => Box::new(zstd::Decoder::new(input)?),
        [0xfd, b'7', b'z', b'X', b'Z'] => Box::new(liblzma::read::XzDecoder::new_multi_decoder(input)),
        [_, _, _, _, _] => Box::new(input),
        // It has ended, and a terminal must not be read again.
        _ => Box::new(io::Cursor::new(start)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use niffler::send::compression::Format;
    use std::io::Write;

    fn read(bytes: &[u8]) -> io::Result<String> {
        io::read_to_string(decompress(bytes)?)
    }

    #[test]
    fn joined_files_are_read_whole_and_a_cut_one_is_an_error() {
        for format in [Format::Gzip, Format::Zstd, Format::Lzma] {
            let mut file = Vec::new();
            for part in ["one ", "two"] {
                let mut writer =
                    niffler::send::get_writer(Box::new(&mut file), format, niffler::Level::One).unwrap();
                writer.write_all(part.as_bytes()).unwrap();
            }
            assert_eq!(read(&file).unwrap(), "one two");
            assert!(read(&file[..file.len() - 2]).is_err(), "{format:?}");
        }
    }

    #[test]
    fn other_bytes_pass_and_an_archive_is_named() {
        for text in ["", "ab", "BZ is Belize"] {
            assert_eq!(read(text.as_bytes()).unwrap(), text);
        }
        assert!(read(b"PK\x03\x04\x14\0").unwrap_err().to_string().starts_with("zip"));
    }
}
