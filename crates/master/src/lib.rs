//! Every decision about a job, as a pure state machine. It has no I/O, clock or threads.
//!
//! A driver feeds a [`Master`] with [`Master::handle`], giving the time with each [`Event`]. After each it carries out
//! what [`Master::next_command`] yields, starts workers for [`Master::demands`], and sends [`Event::Tick`] no later
//! than [`Master::deadline`]. The job is over when [`Master::is_finished`].

mod bad_nodes;
mod crew;
mod master;
mod outputs;
mod protocol;
mod stage;
mod waiting;

pub use master::Master;
pub use protocol::{Command, Decision, Demand, Event, JobPlan, Outcome, Past, Sharing, StagePlan, Worker, WorkerId};
