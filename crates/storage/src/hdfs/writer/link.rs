//! A connection to a DataNode, protected as the cluster demands. It follows Hadoop's `SaslDataTransferClient`.

use std::io;
use std::sync::Arc;

use aes::{Aes128, Aes192, Aes256};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::BytesMut;
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use hadoop_native::proto::common::TokenProto;
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::style::{Protection, Style};
use crate::hdfs::messages::{CipherOption, DataNodeId, EncryptionKey, Handshake};

/// What DIGEST-MD5 takes in one message, with room for its trailer.
const WRAPPED_BYTES: usize = 60 << 10;

/// What happens to the bytes of one direction.
enum Seal {
    None,
    Wrapped(Arc<Mutex<DigestSaslSession>>),
    Cipher(Box<dyn StreamCipher + Send>),
}

pub(super) struct Outbound(OwnedWriteHalf, Seal);

pub(super) struct Inbound {
    stream: BufReader<OwnedReadHalf>,
    seal: Seal,
    unread: BytesMut,
}

pub(super) async fn connect(
    node: &DataNodeId,
    style: &Style,
    token: &TokenProto,
    key: Option<EncryptionKey>,
) -> io::Result<(Inbound, Outbound)> {
    let host = if style.uses_host_names { &node.host } else { &node.address };
    let stream = TcpStream::connect((host.as_str(), node.transfer_port as u16)).await?;
    stream.set_nodelay(true)?;
    let (reader, writer) = stream.into_split();
    let mut inbound = Inbound { stream: BufReader::new(reader), seal: Seal::None, unread: BytesMut::new() };
    let (mut outbound, least) =
        (Outbound(writer, Seal::None), if key.is_some() { Protection::Privacy } else { style.protection });
    let (user, password) = match key {
        Some(key) => (format!("{} {} {}", key.id, key.pool, BASE64_STANDARD.encode(key.nonce)), key.key),
        // Only root can listen at a low port, which Hadoop takes as proof enough.
        None if style.protection == Protection::None || node.transfer_port < 1024 => return Ok((inbound, outbound)),
        None if token.identifier.is_empty() && style.protection == Protection::Negotiated => {
            return Ok((inbound, outbound));
        }
        None => (BASE64_STANDARD.encode(&token.identifier), token.password.clone()),
    };
    let session = DigestSaslSession::new("hdfs".into(), "0".into(), user, BASE64_STANDARD.encode(password));
    (inbound.seal, outbound.1) = negotiate(session, least, &mut inbound, &mut outbound).await?;
    Ok((inbound, outbound))
}

/// Gives the seals of what comes in and of what goes out.
async fn negotiate(
    mut session: DigestSaslSession,
    least: Protection,
    inbound: &mut Inbound,
    outbound: &mut Outbound,
) -> io::Result<(Seal, Seal)> {
    const AES_CTR: i32 = 2;
    outbound.send(&0xDEAD_BEEF_u32.to_be_bytes()).await?;
    let challenge = exchange(Handshake::default(), inbound, outbound).await?;
    let (payload, _) = session.step(Some(&challenge.payload)).map_err(io::Error::other)?;
    if least == Protection::Privacy && !session.supports_encryption() {
        return Err(io::Error::other("it does not encrypt, as the site's settings say it must"));
    }
    let offer = session.supports_encryption().then(|| CipherOption { suite: AES_CTR, ..CipherOption::default() });
    let response = Handshake { payload, ciphers: Vec::from_iter(offer), ..Handshake::default() };
    let proof = exchange(response, inbound, outbound).await?;
    session.step(Some(&proof.payload)).map_err(io::Error::other)?;
    if let Some(chosen) = proof.ciphers.first() {
        // In and out are as the DataNode sees them, and it wrapped the keys in this order.
        let sending = cipher(&session.decode(chosen.in_key()).map_err(io::Error::other)?, chosen.in_iv())?;
        return Ok((cipher(&session.decode(chosen.out_key()).map_err(io::Error::other)?, chosen.out_iv())?, sending));
    }
    if least == Protection::Integrity && !session.has_security_layer() {
        return Err(io::Error::other("it does not sign what it sends, as the site's settings say it must"));
    }
    let shared = session.has_security_layer().then(|| Arc::new(Mutex::new(session)));
    Ok((shared.clone().map_or(Seal::None, Seal::Wrapped), shared.map_or(Seal::None, Seal::Wrapped)))
}

async fn exchange(message: Handshake, inbound: &mut Inbound, outbound: &mut Outbound) -> io::Result<Handshake> {
    outbound.send(&message.encode_length_delimited_to_vec()).await?;
    let answer: Handshake = inbound.receive().await?;
    if answer.status == 0 { Ok(answer) } else { Err(io::Error::other(answer.message())) }
}

fn cipher(key: &[u8], iv: &[u8]) -> io::Result<Seal> {
    let cipher = match key.len() {
        16 => Ctr128BE::<Aes128>::new_from_slices(key, iv).map(|it| Seal::Cipher(Box::new(it))),
        24 => Ctr128BE::<Aes192>::new_from_slices(key, iv).map(|it| Seal::Cipher(Box::new(it))),
        _ => Ctr128BE::<Aes256>::new_from_slices(key, iv).map(|it| Seal::Cipher(Box::new(it))),
    };
    cipher.map_err(io::Error::other)
}

impl Outbound {
    pub async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut sealed = Vec::new();
        match &mut self.1 {
            Seal::None => return self.0.write_all(bytes).await,
            Seal::Wrapped(session) => {
                for piece in bytes.chunks(WRAPPED_BYTES) {
                    let wrapped = session.lock().encode(piece).map_err(io::Error::other)?;
                    sealed.extend((wrapped.len() as u32).to_be_bytes().into_iter().chain(wrapped));
                }
            }
            Seal::Cipher(cipher) => {
                sealed.extend_from_slice(bytes);
                cipher.apply_keystream(&mut sealed);
            }
        }
        self.0.write_all(&sealed).await
    }
}

impl Inbound {
    /// The next message, which follows its length.
    pub async fn receive<T: Message + Default>(&mut self) -> io::Result<T> {
        loop {
            let whole = prost::decode_length_delimiter(&self.unread[..]).map(|it| prost::length_delimiter_len(it) + it);
            match whole {
                Ok(bytes) if bytes <= self.unread.len() => {
                    return Ok(T::decode_length_delimited(self.unread.split_to(bytes))?);
                }
                _ => self.read_more().await?,
            }
        }
    }

    async fn read_more(&mut self) -> io::Result<()> {
        if let Seal::Wrapped(session) = &self.seal {
            let mut wrapped = vec![0; self.stream.read_u32().await? as usize];
            self.stream.read_exact(&mut wrapped).await?;
            self.unread.extend(session.lock().decode(&wrapped).map_err(io::Error::other)?);
            return Ok(());
        }
        let start = self.unread.len();
        if self.stream.read_buf(&mut self.unread).await? == 0 {
            return Err(io::Error::other("it closed the connection"));
        }
        if let Seal::Cipher(cipher) = &mut self.seal {
            cipher.apply_keystream(&mut self.unread[start..]);
        }
        Ok(())
    }
}
