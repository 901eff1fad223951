//! A node as a member of a cluster.
