//! `sluice approve`. An agent may have a shell under the same account, so signing takes something that only a
//! person can give: a passphrase at the terminal, or a touch.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::approvals::{accept, pending, print_proposal, read_text};
use super::output::{GOOD, print_json, say, shown};
use super::{Error, Exit, Options};
use crate::gate::approval::{SIGNATURE_NAMESPACE, is_hardware_backed};
use crate::gate::proposal::Proposal;

const USUAL_KEYS: [&str; 4] = ["id_ed25519_sk", "id_ecdsa_sk", "id_ed25519", "id_ecdsa"];

#[derive(clap::Args)]
pub struct Arguments {
    /// A proposal from `sluice approvals`
    #[arg(required_unless_present = "file")]
    id: Option<String>,
    /// Sign an exported proposal instead, and write the signature beside it
    #[arg(long, value_name = "PATH", conflicts_with = "id")]
    file: Option<PathBuf>,
    /// Your OpenSSH private key, protected by a passphrase or held in hardware [default: the usual ones in ~/.ssh]
    #[arg(long, value_name = "PATH")]
    key: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, options: &Options) -> Result<Exit, Error> {
    let usual = || {
        USUAL_KEYS.iter().filter_map(|name| Some(dirs::home_dir()?.join(".ssh").join(name))).find(|path| path.exists())
    };
    let key = || arguments.key.clone().or_else(usual).ok_or_else(|| Error::message("name your SSH key with --key"));
    if let Some(file) = &arguments.file {
        let mut output = file.clone();
        output.as_mut_os_string().push(".sig");
        std::fs::write(&output, review_and_sign(&read_text(file)?, &key()?, options)?)?;
        if options.json {
            print_json(&serde_json::json!({ "signature": output.to_string_lossy() }))?;
        } else {
            say!("{GOOD}Signed.{GOOD:#} Send {} back, for `sluice approvals import`.", shown(&output))?;
        }
    } else {
        let state = options.state()?;
        let stored = pending(&state, arguments.id.as_deref().unwrap_or_default())?;
        if options.policy()?.authorization().approvers.is_empty() {
            return Err(Error::message(
                "nobody can approve, as Authorization:Approvers is empty; add your name and public key there, or give the server's --config",
            ));
        }
        let signature = review_and_sign(&stored.document, &key()?, options)?;
        accept(&state, stored, &signature, options)?;
    }
    Ok(Exit::Done)
}

/// What is shown comes from the very text that is signed.
fn review_and_sign(document: &str, key_file: &Path, options: &Options) -> Result<String, Error> {
    let unusable =
        |cause: &dyn std::fmt::Display| Error::message(format!("cannot sign with {}: {cause}", shown(key_file)));
    let proposal = Proposal::parse(document)?;
    let key =
        PrivateKey::from_openssh(read_text(key_file)?).map_err(|_| unusable(&"it is not an OpenSSH private key"))?;
    let is_in_hardware = is_hardware_backed(key.public_key());
    if !is_in_hardware && !key.is_encrypted() {
        return Err(unusable(&"it has no passphrase, so an agent could sign with it too; `ssh-keygen -p` adds one"));
    }
    if options.json {
        print_json(&proposal)?
    } else {
        print_proposal(&proposal)?
    }
    if is_in_hardware {
        return sign_in_hardware(document, key_file).map_err(|error| unusable(&error));
    }
    let passphrase =
        rpassword::prompt_password(format!("\nTo approve, type the passphrase of the key file {}: ", shown(key_file)));
    let passphrase = passphrase.map_err(|_| unusable(&"its passphrase must be typed at a terminal"))?;
    let key = key.decrypt(passphrase).map_err(|_| unusable(&"the passphrase is wrong"))?;
    key.sign(SIGNATURE_NAMESPACE, HashAlg::Sha512, document.as_bytes())
        .and_then(|signature| signature.to_pem(LineEnding::LF))
        .map_err(|error| unusable(&error))
}

/// OpenSSH talks to the device. Whether it was touched is in the signature, which the gate checks.
fn sign_in_hardware(document: &str, key_file: &Path) -> std::io::Result<String> {
    let mut signer = Command::new("ssh-keygen");
    let signer = signer
        .args(["-Y", "sign", "-n", SIGNATURE_NAMESPACE, "-f"])
        .arg(key_file)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut signer = signer.spawn()?;
    signer.stdin.take().map(|mut input| input.write_all(document.as_bytes())).transpose()?;
    let output = signer.wait_with_output()?;
    if !output.status.success() {
        return Err(std::io::Error::other("ssh-keygen did not sign"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
