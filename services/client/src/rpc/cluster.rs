//! Followers and promotion.
