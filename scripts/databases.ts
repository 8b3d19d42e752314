// Real database and S3 servers for the tests: on loopback, in a temporary folder, and installed if they are missing.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { cache } from "./paths.ts";
import { type Controls, freePorts, fromForge, isRoot, must, PASSWORD, type Process, serve } from "./servers.ts";
import { Failure, isExecutable, output, say, which } from "./shell.ts";
import { startTrino } from "./trino.ts";

/** Must be the release of DuckDB in server/build.rs. */
const DUCKDB = "1.5.5";
const EXTENSIONS = ["postgres_scanner", "mysql_scanner", "odbc_scanner", "sqlite_scanner", "ducklake", "httpfs"];
const ODBC_DRIVERS = ["PostgreSQL Unicode", "MariaDB Unicode"];
const S3 = { bucket: "lake", accessKey: "s3cret-id", secretKey: "s3cret/k+y'1" };
/** Neither PostgreSQL nor MariaDB runs as root. */
const account = isRoot ? { uid: 65534, gid: 65534 } : {};
const conda = join(cache, "databases");

export type Database = {
  port: number;
  /** Of the user `tester`, without a database's name. */
  url: string;
  password: string;
  /** A command that takes a database's name, and runs the SQL on its input with every right. */
  client: string[];
  /** Has every statement. */
  log: string;
  /** The server's own files, MySQL's certificates among them. */
  data: string;
  extensions: string;
};

export type ObjectStore = typeof S3 & {
  port: number;
  endpoint: string;
  /** The variables that lead a client to this server. */
  env: Record<string, string>;
  log: string;
  extensions: string;
};

function find(...programs: string[]): string | undefined {
  const debian = "/usr/lib/postgresql";
  const versions = fs.existsSync(debian) ? fs.readdirSync(debian).map((version) => join(debian, version, "bin")) : [];
  const folders = [...versions.reverse(), "/usr/sbin", join(conda, "bin")];
  return which(...programs) ?? programs.flatMap((it) => folders.map((folder) => join(folder, it))).find(isExecutable);
}

const NEEDS = [
  { has: () => find("initdb") && find("psql"), debian: ["postgresql"], forge: ["postgresql"] },
  {
    has: () => find("mariadbd", "mysqld") && find("mariadb", "mysql"),
    debian: ["mariadb-server-core", "mariadb-client-core"],
    forge: ["mysql-server", "mysql-client"],
  },
  {
    has: () => ODBC_DRIVERS.every((driver) => output("odbcinst", ["-q", "-d"])?.includes(driver)),
    debian: ["unixodbc", "odbcinst", "odbc-postgresql", "odbc-mariadb"],
    forge: [],
  },
];

/** Gives the folder of DuckDB's extensions. */
export function ensureDatabases(): string {
  const missing = () => NEEDS.filter((need) => !need.has());
  const [debian, forge] = [missing().flatMap((it) => it.debian), missing().flatMap((it) => it.forge)];
  const manager = which("micromamba", "mamba", "conda");
  if (debian.length && isRoot && which("apt-get")) {
    say(`installing ${debian.join(", ")}`);
    must("apt-get", ["update"]);
    must("apt-get", ["install", "-y", "--no-install-recommends", ...debian]);
  } else if (forge.length && manager) {
    say(`installing conda-forge's ${forge.join(", ")} in ${conda}`);
    const verb = fs.existsSync(conda) ? "install" : "create";
    must(manager, [verb, "-y", "-q", "-p", conda, "--override-channels", "-c", "conda-forge", ...forge]);
  }
  const absent = missing().flatMap((need) => need.debian);
  if (absent.length)
    throw new Failure(`the tests need what Debian installs with \`apt-get install ${absent.join(" ")}\``);
  return ensureExtensions();
}

export const ensureSeaweed = () => fromForge("seaweedfs", 4, "seaweedfs", "weed");

/** Gives their folder. DuckDB checks their signatures as it loads them. */
export function ensureExtensions(): string {
  if (process.env.STARWRIGHT_EXTENSIONS) return process.env.STARWRIGHT_EXTENSIONS;
  const folder = join(cache, `extensions-${DUCKDB}`);
  const file = (name: string) => `${name}.duckdb_extension`;
  const missing = EXTENSIONS.filter((name) => !fs.existsSync(join(folder, file(name))));
  if (!missing.length) return folder;
  say("fetching DuckDB's extensions with pip");
  fs.mkdirSync(folder, { recursive: true });
  const scratch = fs.mkdtempSync(join(folder, "download-"));
  const packages = missing.map((name) => `duckdb-extension-${name.replace("_", "-")}==${DUCKDB}`);
  must("python3", ["-m", "pip", "install", "--no-deps", "--only-binary", ":all:", "--target", scratch, ...packages]);
  for (const name of missing) {
    const unpacked = join(scratch, `duckdb_extension_${name}/extensions/v${DUCKDB}`, file(name));
    fs.renameSync(unpacked, join(folder, file(name)));
  }
  fs.rmSync(scratch, { recursive: true });
  return folder;
}

type Recipe = Process & { client: string[]; first: string; setUp: string };

function postgres(folder: string, port: number): Recipe {
  const [bin, data] = [dirname(fs.realpathSync(find("initdb") ?? "")), join(folder, "data")];
  must(join(bin, "initdb"), ["-D", data, "-U", "admin", "-N", "-E", "UTF8", "--no-locale"], {
    ...account,
    cwd: folder,
  });
  const rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
  fs.writeFileSync(join(data, "pg_hba.conf"), rules);
  const settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "log_statement=all"];
  return {
    server: [join(bin, "postgres"), "-D", data, "-p", `${port}`, ...settings.flatMap((setting) => ["-c", setting])],
    client: [find("psql") ?? "", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", `${port}`, "-U", "admin"],
    first: "postgres",
    setUp: `CREATE USER tester PASSWORD '${PASSWORD.replace("'", "''")}' IN ROLE pg_read_all_data`,
    signal: "SIGQUIT",
    as: account,
  };
}

function mysql(server: string, folder: string, port: number, log: string): Recipe {
  const isMaria = output(server, ["--version"])?.includes("MariaDB");
  // MySQL runs as root only if it is told to, and root's cache is closed to other users.
  const user = isRoot && !isMaria ? ["--user=root"] : [];
  // A server that starts deletes the temporary tables that it finds, also those of another.
  const common = ["--no-defaults", `--datadir=${join(folder, "data")}`, `--tmpdir=${folder}`, ...user];
  const as = isMaria ? account : {};
  const [program, options] = isMaria
    ? [find("mariadb-install-db") ?? "", ["--auth-root-authentication-method=normal", "--skip-test-db"]]
    : [server, ["--initialize-insecure"]];
  must(program, [...common, ...options], { ...as, cwd: folder });
  const places = [
    `--port=${port}`,
    // To a client, the second is not this machine.
    "--bind-address=127.0.0.1,127.0.0.2",
    `--socket=${join(folder, "socket")}`,
    "--loose-mysqlx=0",
  ];
  // A read must not depend on either.
  const unusual = ["--transaction-isolation=READ-COMMITTED", "--default-time-zone=+02:00"];
  const quick = ["--innodb-flush-log-at-trx-commit=0", "--skip-log-bin"];
  const client = ["--no-defaults", "-NBn", "-h127.0.0.1", `-P${port}`, "-uroot", "--default-character-set=utf8mb4"];
  return {
    server: [server, ...common, ...places, ...unusual, ...quick, "--general-log", `--general-log-file=${log}`],
    client: [find("mariadb", "mysql") ?? "", ...client],
    first: "mysql",
    setUp: `CREATE USER tester IDENTIFIED BY "${PASSWORD}"; GRANT SELECT ON *.* TO tester`,
    signal: "SIGKILL",
    as,
  };
}

export async function startDatabase(kind: string): Promise<Database & Controls> {
  if (!["postgres", "mysql", "mysql9"].includes(kind))
    throw new Failure("choose `postgres`, `mysql`, `mysql9`, `s3` or `trino`");
  const [extensions, [port = 0]] = [ensureDatabases(), await freePorts(1)];
  const mysqld = () =>
    kind === "mysql9" ? fromForge("mysql-server", 9, "mysql-9", "mysqld") : (find("mariadbd", "mysqld") ?? "");
  return serve(kind, (folder, log) => {
    const recipe = kind === "postgres" ? postgres(folder, port) : mysql(mysqld(), folder, port, log);
    const [client = "", ...flags] = recipe.client;
    const url = `${kind === "postgres" ? kind : "mysql"}://tester:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`;
    return {
      ...recipe,
      address: { port, url, password: PASSWORD, client: recipe.client, log, data: join(folder, "data"), extensions },
      isReady: async (isNew) =>
        spawnSync(client, [...flags, recipe.first], { input: isNew ? recipe.setUp : "SELECT 1" }).status === 0,
    };
  });
}

/** SeaweedFS, with one bucket. It checks the signature of each request. */
export async function startObjectStore(): Promise<ObjectStore & Controls> {
  const [weed, extensions, ports] = [ensureSeaweed(), ensureExtensions(), await freePorts(8)];
  const names = ["s3", "filer", "master", "volume"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const [endpoint, filer] = [`http://127.0.0.1:${ports[0]}`, `http://127.0.0.1:${ports[2]}`];
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: S3.accessKey, AWS_SECRET_ACCESS_KEY: S3.secretKey };
  return serve("s3", (folder, log) => {
    const credentials = [{ accessKey: S3.accessKey, secretKey: S3.secretKey }];
    const identities = [{ name: "tester", credentials, actions: ["Admin", "Read", "Write", "List"] }];
    fs.writeFileSync(join(folder, "identities.json"), JSON.stringify({ identities }));
    const options = [
      `dir=${folder}`,
      "ip=127.0.0.1",
      "ip.bind=127.0.0.1",
      "master.telemetry=false",
      "master.peers=none",
      "master.volumeSizeLimitMB=1024",
      "volume.max=100",
      "volume.minFreeSpace=100MiB",
      "s3",
      "s3.config=identities.json",
      "s3.port.iceberg=0",
      "s3.localSocket=s3.sock",
      "filer.localSocket=filer.sock",
      ...names.map((name, index) => `${name}=${ports[index]}`),
    ];
    // A folder of the filer's is a bucket. Storing a file there shows that a volume takes writes.
    const probe = `${filer}/buckets/${S3.bucket}/ready`;
    const ask = (url: string, request = {}) => fetch(url, { ...request, signal: AbortSignal.timeout(5000) });
    const isReady = async () =>
      (await ask(probe, { method: "PUT", body: "yes" })).ok &&
      (await ask(probe, { method: "DELETE" })).ok &&
      (await ask(`${endpoint}/status`)).ok;
    return {
      server: [weed, "server", ...options.map((option) => `-${option}`)],
      signal: "SIGKILL",
      as: {},
      address: { ...S3, port: ports[0] ?? 0, endpoint, env, log, extensions },
      isReady: () => isReady().catch(() => false),
    };
  });
}

/** Runs SQL with every right, and gives what it prints. */
export function runSql({ client: [program = "", ...flags] }: Database, name: string, input: string): string {
  const { status, stdout, stderr } = spawnSync(program, [...flags, name], { input, encoding: "utf8" });
  if (status !== 0) throw new Error(stderr);
  return stdout.trim();
}

/**
 * Prints the server's address on one line, and stops it when the input ends, as it does when the caller dies. An input
 * line `kill` or `start` does that to the server, and is answered with `done`.
 */
export async function lendDatabase([kind = ""]: string[]): Promise<void> {
  if (kind === "extensions") return console.log(JSON.stringify({ extensions: ensureDatabases() }));
  const server = await (kind === "s3" ? startObjectStore() : kind === "trino" ? startTrino() : startDatabase(kind));
  console.log(JSON.stringify(server));
  const obey = async () => {
    for await (const line of createInterface({ input: process.stdin })) {
      if (line === "kill" || line === "start") await server[line]().then(() => console.log("done"));
    }
  };
  try {
    await Promise.race([obey(), once(process, "SIGINT"), once(process, "SIGTERM")]);
  } finally {
    await server.stop();
    process.stdin.destroy();
  }
}
