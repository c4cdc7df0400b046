//! A throwaway PostgreSQL cluster, started by the first test that needs it and removed when the tests end.

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

/// The roles that need a password. Every other is trusted.
pub const PASSWORD_ROLE: &str = "with_password";
pub const LAPSING_ROLE: &str = "lapsing";
/// A role that is let in only over TLS, and one that is let in only with a client certificate.
pub const TLS_ROLE: &str = "over_tls";
pub const CERTIFICATE_ROLE: &str = "with_certificate";

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

pub struct Cluster {
    pub port: u16,
    /// Holds `root.crt`, which signed the server's certificate for `localhost`, and `client.crt` with `client.key`.
    pub folder: PathBuf,
    programs: PathBuf,
    /// Stops the server when its input closes, which happens however this process ends.
    _keeper: Child,
}

impl Cluster {
    fn start() -> Self {
        let programs = find_programs().unwrap_or_else(install);
        let folder = tempfile::Builder::new().prefix("sluice-postgres-").tempdir().unwrap().keep();
        let port = unused_port();
        let cluster = Self { port, _keeper: keeper(&programs, &folder), folder, programs };
        cluster.write_certificates();
        let access = format!(
            "host all {PASSWORD_ROLE},{LAPSING_ROLE} all scram-sha-256\nhostnossl all {TLS_ROLE} all reject\n\
             hostssl all {CERTIFICATE_ROLE} all cert\nhost all all all trust\nlocal all all trust\n"
        );
        cluster.write("access.conf", &access);
        run(cluster.as_owner("initdb").args("-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(' ')));
        let settings = format!(
            "port={port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories='{folder}'\nfsync=off\nfull_page_writes=off\n\
             password_encryption='scram-sha-256'\nmax_connections=200\nmax_wal_size=4GB\nhba_file='{folder}/access.conf'\n\
             ssl=on\nssl_cert_file='../server.crt'\nssl_key_file='../server.key'\nssl_ca_file='../root.crt'\n",
            folder = cluster.folder.display().to_string().replace('\\', "/"),
        );
        cluster.write("data/postgresql.auto.conf", &settings);
        run(cluster.as_owner("pg_ctl").args("start -w -D data -l log".split(' ')));
        cluster
    }

    /// Runs statements as the superuser, and gives their rows, one a line, with `|` between cells.
    pub fn sql(&self, database: &str, statements: &str) -> String {
        let address = format!("host=127.0.0.1 port={} user=postgres dbname={database} sslmode=disable", self.port);
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", &address]).env("PGCLIENTENCODING", "UTF8");
        let mut psql = psql.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(statements.as_bytes()).unwrap();
        let output = psql.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn write_certificates(&self) {
        use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
        self.write("root.crt", &root.pem());
        for (file, name) in [("server", "localhost"), ("client", CERTIFICATE_ROLE)] {
            let (mut subject, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
            subject.distinguished_name.push(DnType::CommonName, name);
            self.write(&format!("{file}.crt"), &subject.signed_by(&key, &root).unwrap().pem());
            self.write(&format!("{file}.key"), &key.serialize_pem());
        }
    }

    /// Writes a file that only the server's account can read, as it demands of its key.
    fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::write(&path, text).unwrap();
        #[cfg(unix)]
        for (path, mode) in [(&path, 0o600), (&self.folder, 0o700)] {
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
            std::os::unix::fs::chown(path, *OTHER_ACCOUNT, None).unwrap();
        }
    }

    fn as_owner(&self, program: &str) -> Command {
        as_owner(&self.programs.join(program), &self.folder)
    }
}

/// The account to run the server under, if this one is root, which PostgreSQL refuses.
static OTHER_ACCOUNT: LazyLock<Option<u32>> = LazyLock::new(|| {
    let id = |arguments: &[&str]| run(Command::new("id").args(arguments)).trim().parse::<u32>().unwrap();
    (cfg!(unix) && id(&["-u"]) == 0).then(|| id(&["-u", "nobody"]))
});

fn as_owner(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder);
    #[cfg(unix)]
    if let Some(account) = *OTHER_ACCOUNT {
        std::os::unix::process::CommandExt::uid(&mut command, account);
    }
    command
}

fn keeper(programs: &Path, folder: &Path) -> Child {
    let (shell, flag, script) = if cfg!(windows) {
        ("powershell", "-Command", "[Console]::In.ReadToEnd(); & $env:CONTROL stop -m immediate; rm -r $env:FOLDER")
    } else {
        ("sh", "-c", r#"trap '' INT TERM HUP; cat; "$CONTROL" stop -m immediate; rm -r "$FOLDER""#)
    };
    let mut keeper = as_owner(Path::new(shell), &env::temp_dir());
    keeper.args([flag, script]).env("CONTROL", programs.join("pg_ctl")).env("FOLDER", folder);
    keeper.env("PGDATA", folder.join("data"));
    keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// The folder of the server's programs, which Debian and Homebrew keep off the path.
fn find_programs() -> Option<PathBuf> {
    let packaged = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt", r"C:\Program Files\PostgreSQL"];
    let packaged =
        packaged.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path().join("bin"));
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let has = |folder: &Path, program: &str| folder.join(program).with_extension(env::consts::EXE_EXTENSION).exists();
    on_path.into_iter().chain(packaged).find(|folder| has(folder, "initdb") && has(folder, "psql"))
}

fn install() -> PathBuf {
    let script = match (cfg!(target_os = "macos"), OTHER_ACCOUNT.is_some()) {
        (true, _) => "brew install postgresql@17",
        (_, true) => "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y postgresql",
        (_, false) => "sudo -n apt-get update && sudo -n DEBIAN_FRONTEND=noninteractive apt-get install -y postgresql",
    };
    let outcome = Command::new("sh").args(["-c", script]).output();
    find_programs().unwrap_or_else(|| {
        panic!("These tests need PostgreSQL's initdb on the path, and `{script}` did not install it: {outcome:?}")
    })
}

fn run(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn unused_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
