//! `aitken export` and `aitken merge`: a new file from models.

use std::path::{Path, PathBuf};

use aitken::{ExportFormat, Model, ModelFile, Output, OutputKind};
use indicatif::DecimalBytes;

use crate::args::{Export, Merge};
use crate::{Failure, show};

pub fn export(args: &Export) -> Result<(), Failure> {
    let Export { model, output, to, quiet } = args;
    let kind = if *to == ExportFormat::Compact { OutputKind::Model } else { OutputKind::Export };
    check(Output::new(output, kind), [model])?;
    save(&Model::open(model)?.export(*to)?, output, *quiet)
}

pub fn merge(args: &Merge) -> Result<(), Failure> {
    let Merge { models, output, base, quiet } = args;
    check(Output::new(output, OutputKind::Model), models.iter().chain(base))?;
    let models = models.iter().map(Model::open).collect::<Result<Vec<_>, _>>()?;
    let base = base.as_ref().map(Model::open).transpose()?;
    save(&aitken::merge(&models, base.as_ref())?, output, *quiet)
}

fn check<'a>(output: Output, inputs: impl IntoIterator<Item = &'a PathBuf>) -> aitken::Result<()> {
    output.check_inputs(&Vec::from_iter(inputs.into_iter().map(PathBuf::as_path)))?;
    output.check()
}

fn save(file: &ModelFile, output: &Path, quiet: bool) -> Result<(), Failure> {
    file.save(output)?;
    if !quiet {
        let size = DecimalBytes(file.bytes().len() as u64);
        show::note(format_args!("Saved {} ({size}).", output.display()));
    }
    Ok(())
}
