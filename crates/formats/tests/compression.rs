//! A long stream is compressed in chunks, yet comes out as one member that any decoder reads.

use std::io::Read;

use mapmill_formats::{Compressor, decompress};
use mapmill_job::Compression::{self, Bzip2, Deflate, Gzip, Lz4, Snappy, Zstd};

fn pack(plain: &[u8], codec: Compression, threads: Option<usize>, piece_bytes: usize) -> Vec<u8> {
    let (mut compressor, mut packed) = (Compressor::new(codec, threads), Vec::new());
    plain.chunks(piece_bytes).for_each(|piece| compressor.write(piece, &mut packed).unwrap());
    compressor.finish(&mut packed).map(|()| packed).unwrap()
}

fn unpack_only_member(mut packed: &[u8], codec: Compression) -> Vec<u8> {
    let (source, mut plain) = (&mut packed, Vec::new());
    let read = match codec {
        Gzip => flate2::bufread::GzDecoder::new(source).read_to_end(&mut plain),
        Deflate => flate2::bufread::ZlibDecoder::new(source).read_to_end(&mut plain),
        Bzip2 => bzip2::bufread::BzDecoder::new(source).read_to_end(&mut plain),
        Zstd => zstd::Decoder::with_buffer(source).unwrap().single_frame().read_to_end(&mut plain),
        _ => decompress(source, codec).unwrap().read_to_end(&mut plain),
    };
    assert!(read.is_ok() && packed.is_empty(), "{codec:?}: {read:?}");
    plain
}

#[test]
fn a_stream_gives_one_member_and_the_same_bytes_on_any_number_of_threads() {
    let mut random = fastrand::Rng::with_seed(1);
    // Runs of four are what bzip2's first step makes longest.
    let mut plain = Vec::from_iter((0..400_000).flat_map(|run| [run as u8 % 2 * 128 + random.u8(..9); 4]));
    plain.extend((0..3_000_000).map(|index| if index % 7 == 0 { random.u8(..) } else { b'a' + index as u8 % 5 }));
    for codec in [Gzip, Deflate, Bzip2, Snappy, Lz4, Zstd] {
        let chunk = if codec == Bzip2 { 719_000 } else { 1 << 20 };
        for length in [0, chunk + 1, 2 * chunk, plain.len()] {
            let packed = pack(&plain[..length], codec, Some(2), 100_003);
            assert!(unpack_only_member(&packed, codec) == plain[..length], "{codec:?} {length}");
            assert!(pack(&plain[..length], codec, Some(1), usize::MAX) == packed, "{codec:?} {length}");
        }
        assert!(unpack_only_member(&pack(&plain, codec, None, 100_003), codec) == plain, "{codec:?}");
    }
}
