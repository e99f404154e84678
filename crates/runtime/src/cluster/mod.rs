//! A job on YARN: its client, its master in the application's first container, and its workers in the others.

mod client;
mod containers;
mod credentials;
mod fetch;
mod follower;
mod handshake;
mod heartbeat;
mod history;
mod job_file;
mod journal;
mod master;
mod node;
mod page;
mod program_cache;
mod server;
mod staging;
mod uploads;

pub(crate) use client::{check_supported, kill, start};
pub(crate) use history::ClusterHistory;
pub(crate) use journal::Journal;
pub(crate) use master::serve_as_master;
pub(crate) use node::serve_as_worker;
