//! Who may do what: the keys that open the port, the calls that wait for a person's approval, the
//! tools as a person last accepted them, the published policy, and suspensions.

pub mod approvals;
pub mod controls;
pub mod keys;
pub mod oversight;
pub mod pins;
