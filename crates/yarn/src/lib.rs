//! The three YARN protocols, and a client of the NodeManagers' shuffle service.

mod client;
mod container;
mod launch;
mod messages;
mod node_manager;
mod resource_manager;
mod scheduler;
mod secret;
mod shuffle;

pub use client::{Application, ApplicationReport, ApplicationState, Client};
pub use container::ThisContainer;
pub use launch::{Launch, RemoteFile};
pub use node_manager::NodeManagers;
pub use resource_manager::proxy_hosts;
pub use scheduler::{ANYWHERE, Allocation, Ask, Container, ContainerEnd, Ending, Requests, Scheduler};
pub use secret::{Secret, random_bytes};
pub use shuffle::{MapOutputs, ShuffleClient};
