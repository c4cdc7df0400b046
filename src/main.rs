fn main() -> std::process::ExitCode {
    sluice::cli::run()
}
