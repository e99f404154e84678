//! The master's live page, which answers only the ResourceManager's proxy.

use std::net::{IpAddr, ToSocketAddrs};

use mapmill_history::Shelf;
use mapmill_history::web::Site;
use mapmill_job::{Result, Settings, properties};
use mapmill_yarn::ThisContainer;

use super::server::listen;
use crate::JobContext;

/// Serves the job that is on `shelf`, and gives the page's address.
pub(super) fn serve(job: &JobContext, container: &ThisContainer, shelf: Shelf) -> Result<String> {
    let settings = &job.spec.settings;
    let (listener, port) = listen(settings, container, properties::PAGE_PORTS.name())?;
    let (proxies, viewers) = (mapmill_yarn::proxy_hosts(settings), viewers(settings));
    let gate = move |peer: IpAddr, cookies: &str| {
        let user = cookies.split(';').find_map(|cookie| cookie.trim().strip_prefix("proxy-user="));
        match viewers.as_ref() {
            _ if !proxies.iter().any(|host| is_proxy(host, peer)) => Err("open this job through the ResourceManager"),
            Some(viewers) if !viewers.iter().any(|viewer| Some(&**viewer) == user) => Err("you may not view this job"),
            _ => Ok(()),
        }
    };
    let site = Site {
        archive: Box::new(shelf),
        only: Some(job.id),
        gate: Box::new(move |peer, headers| {
            gate(peer, headers.get("cookie").and_then(|it| it.to_str().ok()).unwrap_or_default())
        }),
    };
    mapmill_rpc::runtime().spawn(site.serve(listener));
    Ok(format!("http://{}:{port}/", container.host))
}

/// A proxy that is given a loopback or wildcard address calls from that of its machine's name, as Hadoop's
/// `WebAppUtils.getResolvedAddress` has it. That can only be this machine.
fn is_proxy(host: &str, peer: IpAddr) -> bool {
    let addresses = |host: &str| Vec::from_iter((host, 0).to_socket_addrs().into_iter().flatten().map(|it| it.ip()));
    let is_this_machine =
        || ["localhost", &mapmill_storage::host_name()].iter().any(|name| addresses(name).contains(&peer));
    addresses(host).into_iter().any(|it| it == peer || ((it.is_loopback() || it.is_unspecified()) && is_this_machine()))
}

/// The users who may see the page, unless all may, as in Hadoop's `JobACLsManager`. Groups are not known here.
fn viewers(settings: &Settings) -> Option<Vec<String>> {
    let list = settings.get(&properties::VIEWERS);
    let is_enforced = settings.says("mapreduce.cluster.acls.enabled", "true");
    let named = list.split(' ').next().unwrap_or_default().split(',').filter(|name| !name.is_empty()).map(String::from);
    (is_enforced && list.trim() != "*").then(|| named.chain([mapmill_rpc::user_name(settings)]).collect())
}
