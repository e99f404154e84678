//! The secret that a job's client, master and workers share. It travels in YARN's credentials, and nowhere else.

use hadoop_native::security::user::Credentials;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const ALIAS: &str = "mapmill.job";

/// A job's secret. It cannot be printed.
#[derive(Clone)]
pub struct Secret([u8; 32]);

/// Bytes that no one can guess.
pub fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

impl Secret {
    /// A new one.
    pub fn generate() -> Self {
        Self(random_bytes())
    }

    /// Proof that whoever made it knows the secret, good only for this purpose and these bytes.
    pub fn sign(&self, purpose: &str, bytes: &[u8]) -> [u8; 32] {
        self.mac(purpose, bytes).finalize().into_bytes().into()
    }

    /// Checks such a proof, in a time that does not tell how much of it is right.
    pub fn has_signed(&self, purpose: &str, bytes: &[u8], proof: &[u8]) -> bool {
        self.mac(purpose, bytes).verify_slice(proof).is_ok()
    }

    /// Credentials that hold only this.
    pub fn to_credentials(&self) -> Credentials {
        let mut credentials = Credentials::new();
        credentials.add_secret_key(ALIAS, self.0.into());
        credentials
    }

    pub(crate) fn from_credentials(credentials: &Credentials) -> Option<Self> {
        credentials.secret_key(ALIAS)?.try_into().ok().map(Self)
    }

    fn mac(&self, purpose: &str, bytes: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.0).expect("a key can have any length");
        mac.chain_update(purpose).chain_update([0]).chain_update(bytes)
    }
}
