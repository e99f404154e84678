//! `mapmill history`: the web pages.

use anyhow::{Context, Result};
use clap::Subcommand;
use mapmill_history::web::{Site, by_host_header};

use crate::say;

#[derive(Subcommand)]
pub enum History {
    /// Serve pages about running and finished jobs, and Hadoop's history REST API
    Serve {
        /// The address to listen on. Whoever can reach it can read every job's settings and logs
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:19890")]
        listen: String,
    },
}

impl History {
    pub fn execute(self) -> Result<()> {
        let Self::Serve { listen } = self;
        let listener = mapmill_rpc::block_on(tokio::net::TcpListener::bind(&listen));
        let listener = listener.with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let mut names = vec!["localhost".into(), listen.rsplit_once(':').map_or(&*listen, |(host, _)| host).into()];
        names.extend((!address.ip().is_loopback()).then(mapmill_storage::host_name));
        let site = Site { archive: Box::new(crate::job::history()?), only: None, gate: by_host_header(names) };
        say(format_args!("Serving http://{address}/"));
        Ok(mapmill_rpc::block_on(site.serve(listener))?)
    }
}
