//! What a job's containers prove themselves with. Under Kerberos only the client has a ticket, so it gets them tokens.

use std::path::PathBuf;

use mapmill_job::{IoContext, Result, Settings, properties};
use mapmill_rpc::Credentials;
use mapmill_storage::{Files, is_on_hdfs, local_path, resolve};
use mapmill_yarn::{Client, RemoteFile, Secret};

/// The job's secret, and a token for each HDFS that `files` has used or that a node copies from.
pub(super) fn gather(
    secret: &Secret,
    files: &Files,
    remote_files: &[RemoteFile],
    client: &Client,
    settings: &Settings,
) -> Result<Credentials> {
    let (mut credentials, is_secured) = (Credentials::new(), mapmill_rpc::is_secured(settings));
    // A client that a workflow scheduler has started in a container has tokens, and no ticket.
    let inherited = std::env::var_os("HADOOP_TOKEN_FILE_LOCATION").filter(|_| is_secured).map(PathBuf::from);
    let named = settings.optional(&properties::CREDENTIALS).map(|path| local_path(path.as_ref())).transpose()?;
    for path in inherited.iter().chain(&named) {
        credentials.merge(Credentials::read_token_file(path).at("read credentials from", path)?);
    }
    credentials.merge(secret.to_credentials());
    if !is_secured {
        return Ok(credentials);
    }
    let (renewer, shipped) =
        (client.renewer(settings)?, remote_files.iter().map(|it| format!("hdfs://{}", it.authority)));
    let others = settings.list(properties::HDFS_SERVERS.name()).map(String::from);
    for root in files.roots().into_iter().chain(shipped).chain(others) {
        if let Some(root) = Some(resolve(root.as_ref(), settings)?).filter(|root| is_on_hdfs(root)) {
            files
                .hdfs(&root)
                .and_then(|hdfs| hdfs.delegate(&renewer, &mut credentials))
                .at("get a token for", &root)?;
        }
    }
    // Without this token, a master that is told to stop cannot tell whether its job has ended. A sweep then does.
    let _ = client.delegate(settings, &mut credentials);
    Ok(credentials)
}
