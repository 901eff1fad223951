//! What a gateway node asks about its callers.
