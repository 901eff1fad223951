//! The projection engine. A subject gives it a [`Fold`], and queries the [`Projection`] that results.
//!
//! A fold sees facts alone. So a view holds no text that could need erasing, and comes back the
//! same when its folder is deleted.

mod error;
mod projection;
pub mod refold;
mod runner;
mod table;
mod view;

pub use error::ViewError;
pub use projection::Projection;
pub use runner::Runner;
pub use table::{Rows, decode, prefix_end};
pub use view::{Fold, View};
