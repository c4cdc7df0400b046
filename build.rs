//! Compiles each folder of `proto/` to `$OUT_DIR/<folder>/mod.rs`, without a system `protoc`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let generated = PathBuf::from(env::var("OUT_DIR")?);
    for folder in entries(Path::new("proto"))?.iter().filter(|path| path.is_dir()) {
        let output = generated.join(folder.strip_prefix("proto")?);
        fs::create_dir_all(&output)?;
        tonic_prost_build::configure()
            .out_dir(output)
            .include_file("mod.rs")
            // The hub's answers are shown to the caller as they are.
            .type_attribute(".sluice.hub", r#"#[derive(serde::Serialize)] #[serde(rename_all = "camelCase")]"#)
            .build_transport(false)
            .emit_rerun_if_changed(false)
            .compile_fds(protox::compile(entries(folder)?, [folder])?)?;
    }
    Ok(())
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
