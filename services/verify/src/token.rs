//! RFC 3161: the request for a time stamp, and the check of the token that answers it.

use std::time::Duration;

use cms::cert::CertificateChoices;
use cms::cert::x509::spki::AlgorithmIdentifierOwned as Algorithm;
use cms::content_info::ContentInfo;
use cms::signed_data::{SignedData, SignerInfo};
use der::asn1::{Any, ObjectIdentifier as Oid, OctetString};
use der::oid::db::rfc5280::ID_KP_TIME_STAMPING;
use der::oid::db::rfc5911::ID_MESSAGE_DIGEST;
use der::oid::db::rfc5912::{ID_SHA_256, ID_SHA_384, ID_SHA_512};
use der::{Decode, Encode, Sequence};
use ring::digest;
use rustls_pki_types::{CertificateDer, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage, anchor_from_trusted_cert};

const TST_INFO: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.1.4");
static TIME_STAMPING: Oid = ID_KP_TIME_STAMPING;
/// The statuses `granted` and `grantedWithMods`.
const HIGHEST_GRANTED: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("it is not as RFC 3161 has it")]
    Malformed,
    #[error("the request was refused, with the status {0}")]
    Refused(u8),
    #[error("it stamps something else")]
    OtherImprint,
    #[error("none of its certificates has signed it with RSA, P-256 or P-384, and SHA-2")]
    NotSigned,
}

impl From<der::Error> for TokenError {
    fn from(_: der::Error) -> Self {
        Self::Malformed
    }
}

#[derive(Sequence)]
struct Request {
    version: u8,
    imprint: Imprint,
    wants_certificates: bool,
}

#[derive(Sequence)]
struct Imprint {
    algorithm: Algorithm,
    digest: OctetString,
}

#[derive(Sequence)]
struct Response {
    status: Vec<Any>,
    token: Option<ContentInfo>,
}

/// A token whose signature fits one of its own certificates.
pub struct Token {
    pub time_us: i64,
    signer: CertificateDer<'static>,
    certificates: Vec<CertificateDer<'static>>,
}

/// It needs no nonce, since no checkpoint has been stamped before it existed.
pub fn request(stamped: &[u8]) -> Vec<u8> {
    let digest = OctetString::new(digest::digest(&digest::SHA256, stamped).as_ref())
        .expect("a digest is short");
    let imprint =
        Imprint { algorithm: Algorithm { oid: ID_SHA_256, parameters: Some(Any::null()) }, digest };
    Request { version: 1, imprint, wants_certificates: true }.to_der().expect("a request is short")
}

/// The bytes of the token in an authority's response.
pub fn token_in(response: &[u8]) -> Result<Vec<u8>, TokenError> {
    let Response { status, token } = Response::from_der(response)?;
    match (status.first().ok_or(TokenError::Malformed)?.decode_as()?, token) {
        (..=HIGHEST_GRANTED, Some(token)) => Ok(token.to_der()?),
        (status, _) => Err(TokenError::Refused(status)),
    }
}

impl Token {
    pub fn check(token: &[u8], stamped: &[u8]) -> Result<Self, TokenError> {
        let signed: SignedData = ContentInfo::from_der(token)?.content.decode_as()?;
        let content = &signed.encap_content_info;
        let info = content.econtent.as_ref().filter(|_| content.econtent_type == TST_INFO);
        let info = info.ok_or(TokenError::Malformed)?.value();
        let [_version, _policy, imprint, _serial, time, ..] = &Vec::<Any>::from_der(info)?[..]
        else {
            return Err(TokenError::Malformed);
        };
        let imprint: Imprint = imprint.decode_as()?;
        if !is_digest_of(stamped, &imprint.algorithm, imprint.digest.as_bytes()) {
            return Err(TokenError::OtherImprint);
        }

        let mut certificates = Vec::new();
        for choice in signed.certificates.iter().flat_map(|set| set.0.iter()) {
            if let CertificateChoices::Certificate(certificate) = choice {
                certificates.push(CertificateDer::from(certificate.to_der()?));
            }
        }
        let signer = signed
            .signer_infos
            .0
            .get(0)
            .and_then(|signature| signer_of(info, signature, &certificates));
        let signer = signer.ok_or(TokenError::NotSigned)?;
        Ok(Self { time_us: time_us(time).ok_or(TokenError::Malformed)?, signer, certificates })
    }

    /// Whether its signer is one of these, or was certified by one for time stamps when it signed.
    pub fn is_vouched_for_by(&self, authorities: &[CertificateDer<'_>]) -> bool {
        let anchors: Vec<_> = authorities.iter().flat_map(anchor_from_trusted_cert).collect();
        let time = UnixTime::since_unix_epoch(Duration::from_micros(
            self.time_us.try_into().unwrap_or_default(),
        ));
        let usage = KeyUsage::required(TIME_STAMPING.as_bytes());
        let is_certified = |signer: EndEntityCert<'_>| {
            signer
                .verify_for_usage(
                    ALL_VERIFICATION_ALGS,
                    &anchors,
                    &self.certificates,
                    time,
                    usage,
                    None,
                    None,
                )
                .is_ok()
        };
        authorities.contains(&self.signer)
            || EndEntityCert::try_from(&self.signer).is_ok_and(is_certified)
    }
}

fn signer_of(
    info: &[u8],
    signature: &SignerInfo,
    certificates: &[CertificateDer<'static>],
) -> Option<CertificateDer<'static>> {
    let attributes = signature.signed_attrs.as_ref()?;
    let digest =
        attributes.iter().find(|attribute| attribute.oid == ID_MESSAGE_DIGEST)?.values.get(0)?;
    let signed = attributes
        .to_der()
        .ok()
        .filter(|_| is_digest_of(info, &signature.digest_alg, digest.value()))?;
    let has_signed = |certificate: EndEntityCert<'_>| {
        let fits = |algorithm: &&_| {
            certificate
                .verify_signature(*algorithm, &signed, signature.signature.as_bytes())
                .is_ok()
        };
        ALL_VERIFICATION_ALGS.iter().any(fits)
    };
    certificates.iter().find(|der| EndEntityCert::try_from(*der).is_ok_and(has_signed)).cloned()
}

fn is_digest_of(bytes: &[u8], algorithm: &Algorithm, given: &[u8]) -> bool {
    let known = [
        (ID_SHA_256, &digest::SHA256),
        (ID_SHA_384, &digest::SHA384),
        (ID_SHA_512, &digest::SHA512),
    ];
    known
        .iter()
        .any(|(oid, known)| *oid == algorithm.oid && digest::digest(known, bytes).as_ref() == given)
}

/// A GeneralizedTime, which here may have a fraction of a second.
fn time_us(time: &Any) -> Option<i64> {
    let (date, clock) = str::from_utf8(time.value()).ok()?.split_at_checked(8)?;
    Some(format!("{date}T{clock}").parse::<jiff::Timestamp>().ok()?.as_microsecond())
}
