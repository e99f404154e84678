//! Each of these needs the cluster started with the profile of its name.

mod ha;
mod kerberos;
mod no_shuffle;
mod split;
