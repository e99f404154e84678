//! Where the ResourceManagers are, as Hadoop's `HAUtil` and `YarnConfiguration.getSocketAddr` work it out.

use std::time::Duration;

use mapmill_job::{Error, Result, Settings, properties};

/// One of a ResourceManager's ports: the last words of its property, and its default.
pub(crate) type Port = (&'static str, u16);

pub(crate) const CLIENT_PORT: Port = ("address", 8032);
pub(crate) const SCHEDULER_PORT: Port = ("scheduler.address", 8030);

/// The `host:port` of the ResourceManager, or of each of a highly available set.
pub(crate) fn addresses(settings: &Settings, (property, default_port): Port) -> Result<Vec<String>> {
    let address = |suffix: &str| {
        let text = |words| settings.text(&format!("yarn.resourcemanager.{words}{suffix}")).map(str::trim);
        let address = text(property).or(text("hostname")).or(suffix.is_empty().then_some("0.0.0.0"));
        let missing = || Error::Invalid(format!("yarn.resourcemanager.hostname{suffix} is not set"));
        address.map(|it| mapmill_rpc::with_port(it, default_port)).ok_or_else(missing)
    };
    let is_replicated = settings.says("yarn.resourcemanager.ha.enabled", "true");
    let ids: Vec<_> = settings.list("yarn.resourcemanager.ha.rm-ids").filter(|_| is_replicated).collect();
    if ids.is_empty() { Ok(vec![address("")?]) } else { ids.iter().map(|id| address(&format!(".{id}"))).collect() }
}

/// The hosts from which the web proxy calls, as in Hadoop's `WebAppUtils.getProxyHostsAndPortsForAmFilter`.
pub fn proxy_hosts(settings: &Settings) -> Vec<String> {
    let own = settings.text("yarn.web-proxy.address").map(|address| vec![address.trim().to_owned()]);
    let built_in = || {
        ["webapp.address", "webapp.https.address"].map(|it| addresses(settings, (it, 0)).unwrap_or_default()).concat()
    };
    let host = |address: &String| address.rsplit_once(':').map_or(&**address, |(host, _)| host).to_owned();
    own.unwrap_or_else(built_in).iter().map(host).collect()
}

/// How long a job that has been submitted waits for a ResourceManager. Hadoop writes "for ever" as -1.
pub(crate) fn patience(settings: &Settings) -> Duration {
    settings.get(&properties::RESOURCE_MANAGER_PATIENCE).try_into().map_or(Duration::MAX, Duration::from_millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_comes_before_a_host_name_and_a_pair_counts_only_when_enabled() {
        let mut settings = Settings::default();
        let mut set = |words: &str, value: &str| {
            settings.set(&format!("yarn.resourcemanager.{words}"), value).unwrap();
            addresses(&settings, CLIENT_PORT).map(|all| all.join(" ")).unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(set("hostname", " rm "), "rm:8032");
        assert_eq!(set("address", "other:9"), "other:9");
        assert_eq!(set("ha.rm-ids", "a, b"), "other:9");
        assert_eq!(set("ha.enabled", "true"), "yarn.resourcemanager.hostname.a is not set");
        set("hostname.a", "first");
        assert_eq!(set("address.b", "second:1"), "first:8032 second:1");
    }
}
