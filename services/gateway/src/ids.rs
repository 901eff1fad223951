//! The ids that a gateway makes.

pub(crate) fn new_id() -> deedlog_events::Id {
    as_id(ulid::Ulid::generate())
}

/// An id that the same parts always give.
pub(crate) fn derived_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> deedlog_events::Id {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    let mut bytes = [0; 16];
    hasher.finalize_xof().fill(&mut bytes);
    as_id(ulid::Ulid::from_bytes(bytes))
}

fn as_id(ulid: ulid::Ulid) -> deedlog_events::Id {
    ulid.to_string().try_into().expect("a ULID is a valid id")
}
