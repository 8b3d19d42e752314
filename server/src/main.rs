fn main() -> std::process::ExitCode {
    starwright::cli::main()
}
