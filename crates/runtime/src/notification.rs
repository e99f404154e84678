//! Tells a URL that a job has ended, as Hadoop's `JobEndNotifier` does.

use std::sync::Arc;
use std::time::Duration;

use mapmill_job::{Error, JobState, Result, Settings, properties};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::JobContext;

/// An error here changes nothing about the job's result. It does not repeat the URL, which may hold a password.
pub(crate) fn send(job: &JobContext, state: &JobState) -> Result<()> {
    let settings = &job.spec.settings;
    let Some(url) = settings.optional(&properties::NOTIFICATION_URL) else { return Ok(()) };
    let status = match state {
        JobState::Succeeded => "SUCCEEDED",
        JobState::Failed(_) => "FAILED",
        JobState::Killed | JobState::Running => "KILLED",
    };
    let url = url.trim().replace("$jobId", &job.id.to_string()).replace("$jobStatus", status);
    let tries = settings.get(&properties::NOTIFICATION_RETRIES).saturating_add(1);
    let pause =
        settings.get(&properties::NOTIFICATION_INTERVAL).min(settings.get(&properties::NOTIFICATION_MAX_INTERVAL));
    let get = || agent(settings)?.get(&url).call().map(drop);
    let mut result = get();
    for _ in 1..tries.min(settings.get(&properties::NOTIFICATION_MAX_TRIES)) {
        result = result.or_else(|_| {
            std::thread::sleep(Duration::from_millis(pause));
            get()
        });
    }
    result.map_err(|error| Error::Cluster(format!("the end notification failed: {error}").replace(&url, "its URL")))
}

fn agent(settings: &Settings) -> Result<Agent, ureq::Error> {
    let proxy = settings.optional(&properties::NOTIFICATION_PROXY);
    let proxy = proxy.map(|proxy| Proxy::new(proxy.trim().trim_start_matches("http@"))).transpose()?;
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[expect(
        deprecated,
        reason = "the other provider, aws-lc, is a large C library that every user would have to build"
    )]
    let tls = tls.unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider())).build();
    let timeout = Duration::from_millis(settings.get(&properties::NOTIFICATION_TIMEOUT).get().into());
    Ok(Agent::config_builder().proxy(proxy).tls_config(tls).timeout_global(Some(timeout)).build().new_agent())
}
