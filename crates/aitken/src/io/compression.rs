//! Decompresses gzip, zstd and bzip2, which are recognised by their first bytes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::recording::Stream;

/// The size of the reads from a gzip file. It decides where the chunks of rows end, and a
/// checkpoint knows its place by counting chunks, so it must not change.
const GZIP_BUFFER_BYTES: usize = 32 << 10;

/// `zstd --long` writes windows of up to 2 GiB. Memory is taken only as the data fills them.
const MAX_ZSTD_WINDOW_LOG: u32 = if usize::BITS > 32 { 31 } else { 30 };

/// The decompressed bytes of a stream that starts with `magic`, and whether it was compressed.
pub(crate) fn decompressed(magic: &[u8], raw: Stream) -> io::Result<(Stream, bool)> {
    let stream: Stream = match magic {
        [0x1f, 0x8b, ..] => Box::new(GzipMembers(Some(GzDecoder::new(BufReader::with_capacity(
            GZIP_BUFFER_BYTES,
            raw,
        ))))),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::new(raw)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        [b'B', b'Z', b'h', b'1'..=b'9'] => Box::new(bzip2::read::MultiBzDecoder::new(raw)),
        _ => return Ok((raw, false)),
    };
    Ok((stream, true))
}

/// All the members of a gzip file. Like `gzip` itself, this passes over the zeros with which tapes
/// and some storage systems fill their last block. The decoder is absent after the last member.
struct GzipMembers(Option<GzDecoder<BufReader<Stream>>>);

impl Read for GzipMembers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(member.get_mut())?;
            let ended = self.0.take().filter(|_| has_more);
            self.0 = ended.map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows the zeros.
fn skip_zeros(reader: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = reader.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => reader.consume(zeros),
        }
    }
}
