//! A server on loopback, with a certificate from an authority that nothing trusts by itself.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::support::said;

pub struct TlsServer {
    pub url: String,
    /// The file with that authority's certificate.
    pub authority: String,
    node: Child,
    _folder: TempDir,
}

impl TlsServer {
    /// `listener` is what that module of Node's takes in `createServer`.
    pub fn start(module: &str, listener: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
        for args in [
            "-keyout ca.key -out ca.pem -subj /CN=ca",
            "-keyout key.pem -out own.pem -subj /CN=own -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
             -addext basicConstraints=CA:FALSE",
        ] {
            let output =
                Command::new("openssl").args(format!("{new} {args}").split(' ')).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{}", said(&output));
        }
        let script = format!(
            "require('{module}').createServer({{key: fs.readFileSync('key.pem'), cert: fs.readFileSync('own.pem')}}, {listener})
               .listen(0, '127.0.0.1', function () {{ console.log(`${{this.address().port}}`) }});
             process.stdin.on('end', process.exit).resume()"
        );
        let mut node = Command::new("node");
        let mut node = node
            .args(["-e", &script])
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let port = BufReader::new(node.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let authority = folder.path().join("ca.pem").to_str().unwrap().to_owned();
        Self { url: format!("https://127.0.0.1:{port}"), authority, node, _folder: folder }
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        // This closes its input.
        let _ = self.node.wait();
    }
}
