//! Files by their content. One of more than a chunk is a list of chunks, which its other versions share.

use std::cell::RefCell;

use fastcdc::v2020::FastCDC;
use zstd::bulk::Compressor;

use crate::state::Blob;
use crate::{Error, Store};

const LEVEL: i32 = 1;
/// An edit costs a chunk and a new list, so larger files have larger chunks.
const CHUNKS_A_FILE: usize = 16;
const LEAST_CHUNK_BYTES: usize = 8 * 1024;
const MOST_CHUNK_BYTES: usize = 64 * 1024;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).expect("a valid level"));
}

impl Store {
    pub(crate) fn name_of(&self, bytes: &[u8]) -> Blob {
        Blob(*blake3::keyed_hash(self.naming.as_bytes(), bytes).as_bytes())
    }

    pub(crate) fn has(&self, blob: Blob) -> Result<bool, Error> {
        Ok(self
            .connection()
            .prepare_cached("SELECT 1 FROM objects WHERE name = ?")?
            .exists([blob.0])?)
    }

    /// Gives how many bytes that added. With `mend`, what is stored already is written anew.
    pub(crate) fn put(&self, blob: Blob, bytes: &[u8], mend: bool) -> Result<usize, Error> {
        let average = (bytes.len() / CHUNKS_A_FILE)
            .next_power_of_two()
            .clamp(LEAST_CHUNK_BYTES, MOST_CHUNK_BYTES);
        let chunks: Vec<_> = FastCDC::new(bytes, average / 2, average, average * 4).collect();
        if chunks.len() <= 1 {
            return self.put_chunk(blob, bytes);
        }
        let mut names = Vec::new();
        let mut added = 0;
        for chunk in chunks {
            let bytes = &bytes[chunk.offset..][..chunk.length];
            let name = Blob(*blake3::keyed_hash(self.chunk_naming.as_bytes(), bytes).as_bytes());
            if mend || !self.has(name)? {
                added += self.put_chunk(name, bytes)?;
            }
            names.extend(name.0);
        }
        self.execute("INSERT OR REPLACE INTO objects VALUES (?, 1, ?)", (blob.0, &names))?;
        Ok(added + names.len())
    }

    fn put_chunk(&self, name: Blob, bytes: &[u8]) -> Result<usize, Error> {
        let sealed = self.sealing.seal(compress(bytes));
        self.execute("INSERT OR REPLACE INTO objects VALUES (?, 0, ?)", (name.0, &sealed))?;
        Ok(sealed.len())
    }

    /// Exactly the bytes that have this name, or else an error.
    pub(crate) fn get(&self, blob: Blob) -> Result<Vec<u8>, Error> {
        let (is_chunked, body) = self.object(blob)?.ok_or(Error::Missing)?;
        let mut bytes = Vec::new();
        if is_chunked {
            for name in names(&body) {
                let (_, chunk) = self.object(name)?.ok_or(Error::Damaged)?;
                bytes.extend(expand(&self.sealing.open(chunk)?)?);
            }
        } else {
            bytes = expand(&self.sealing.open(body)?)?;
        }
        if self.name_of(&bytes) == blob { Ok(bytes) } else { Err(Error::Damaged) }
    }

    fn object(&self, name: Blob) -> Result<Option<(bool, Vec<u8>)>, Error> {
        let found = self.select("SELECT is_chunked, body FROM objects WHERE name = ?", [name.0]);
        Ok(found.map_err(|_| Error::Damaged)?.pop())
    }
}

/// The names that are stored one after the other.
pub(super) fn names(bytes: &[u8]) -> impl Iterator<Item = Blob> {
    bytes.as_chunks().0.iter().copied().map(Blob)
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR
        .with_borrow_mut(|compressor| compressor.compress(bytes))
        .expect("it is given room enough")
}

pub(super) fn expand(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    zstd::decode_all(bytes).map_err(|_| Error::Damaged)
}
