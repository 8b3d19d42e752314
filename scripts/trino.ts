// A real Trino for the tests, on loopback. It takes anyone by HTTP, and asks for a password or a token by HTTPS.
import { createHmac, pbkdf2Sync, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { type Controls, freePorts, fromForge, must, PASSWORD, serve } from "./servers.ts";

const PLUGINS = ["iceberg", "memory", "password-authenticators", "tpch"];
const USER = "tester";

export type Trino = {
  port: number;
  url: string;
  /** Of the port that has TLS, and the file of its certificate. */
  securePort: number;
  certificate: string;
  password: string;
  token: string;
  log: string;
};

export const ensureTrino = () => fromForge("trino-server", 434, "trino", "trino-server");

/** A JSON Web Token for the user. */
function signToken(key: Buffer): string {
  const parts = [{ alg: "HS256" }, { sub: USER }].map((part) =>
    Buffer.from(JSON.stringify(part)).toString("base64url"),
  );
  return [...parts, createHmac("sha256", key).update(parts.join(".")).digest("base64url")].join(".");
}

function passwordLine(): string {
  const [rounds, salt] = [1000, randomBytes(16)];
  return [USER, rounds, salt.toString("hex"), pbkdf2Sync(PASSWORD, salt, rounds, 32, "sha1").toString("hex")].join(":");
}

/** Gives the file of the certificate. */
function makeKeystore(keytool: string, folder: string): string {
  const store = ["-keystore", join(folder, "keys.p12"), "-storepass", "changeit", "-alias", "trino"];
  const subject = ["-dname", "CN=127.0.0.1", "-ext", "san=ip:127.0.0.1"];
  must(keytool, ["-genkeypair", "-keyalg", "EC", ...subject, ...store]);
  must(keytool, ["-exportcert", "-rfc", "-file", join(folder, "certificate.pem"), ...store]);
  return join(folder, "certificate.pem");
}

/** Its catalogues are `lake`, which is Iceberg, `memory` and `tpch`. */
export async function startTrino(): Promise<Trino & Controls> {
  const [launcher, [port = 0, securePort = 0], key] = [ensureTrino(), await freePorts(2), randomBytes(32)];
  const [bin, origin] = [dirname(launcher), `http://127.0.0.1:${port}`];
  return serve("trino", (folder, log) => {
    const files = {
      "node.properties": [
        "node.environment=test",
        `node.data-dir=${folder}`,
        "node.bind-ip=127.0.0.1",
        "node.internal-address=127.0.0.1",
      ],
      // Short queries gain nothing from the optimising compiler, which would take a core for minutes.
      "jvm.config": [
        "-Xmx3G",
        "-XX:TieredStopAtLevel=1",
        "-XX:ReservedCodeCacheSize=512M",
        "-XX:+ExitOnOutOfMemoryError",
        "-Djdk.attach.allowAttachSelf=true",
      ],
      "config.properties": [
        `plugin.dir=${join(folder, "plugins")}`,
        `discovery.uri=${origin}`,
        `http-server.http.port=${port}`,
        "http-server.log.enabled=false",
        "http-server.https.enabled=true",
        `http-server.https.port=${securePort}`,
        `http-server.https.keystore.path=${join(folder, "keys.p12")}`,
        "http-server.https.keystore.key=changeit",
        "http-server.authentication.type=PASSWORD,JWT",
        "http-server.authentication.allow-insecure-over-http=true",
        `http-server.authentication.jwt.key-file=${join(folder, "etc/token.key")}`,
        `internal-communication.shared-secret=${randomBytes(32).toString("hex")}`,
      ],
      "password-authenticator.properties": [
        "password-authenticator.name=file",
        `file.password-file=${join(folder, "etc/passwords")}`,
      ],
      passwords: [passwordLine()],
      "token.key": [key.toString("base64")],
      "catalog/lake.properties": [
        "connector.name=iceberg",
        "iceberg.catalog.type=TESTING_FILE_METASTORE",
        `hive.metastore.catalog.dir=file://${join(folder, "lake")}`,
      ],
      "catalog/memory.properties": ["connector.name=memory"],
      "catalog/tpch.properties": ["connector.name=tpch"],
    };
    for (const part of ["etc/catalog", "plugins", "lake"]) fs.mkdirSync(join(folder, part), { recursive: true });
    for (const [name, lines] of Object.entries(files)) fs.writeFileSync(join(folder, "etc", name), lines.join("\n"));
    for (const name of PLUGINS)
      fs.symlinkSync(join(bin, "../opt/trino-server/plugin", name), join(folder, "plugins", name));
    const certificate = makeKeystore(join(bin, "keytool"), folder);
    return {
      server: [launcher, "run", "--etc-dir", join(folder, "etc")],
      signal: "SIGKILL",
      as: { env: { ...process.env, PATH: bin + delimiter + process.env.PATH } },
      address: {
        port,
        url: `http://${USER}@127.0.0.1:${port}`,
        securePort,
        certificate,
        password: PASSWORD,
        token: signToken(key),
        log,
      },
      isReady: () => isAnswering(origin).catch(() => false),
    };
  });
}

/** Whether a query that needs a worker succeeds. */
async function isAnswering(origin: string): Promise<boolean> {
  const ask = async (url: string, request = {}) => {
    const reply = await fetch(url, { headers: { "X-Trino-User": USER }, ...request });
    return (await reply.json()) as { nextUri?: string; error?: object };
  };
  let page = await ask(`${origin}/v1/statement`, { method: "POST", body: "SELECT count(*) FROM tpch.tiny.region" });
  while (page.nextUri) page = await ask(page.nextUri);
  return !page.error;
}
