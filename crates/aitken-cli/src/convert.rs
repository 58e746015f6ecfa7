//! `aitken export` and `aitken merge`: a new file from models.

use std::path::Path;

use aitken::{Model, ModelFile};
use indicatif::DecimalBytes;

use crate::args::{Export, Merge};
use crate::outputs::check_output;
use crate::{Failure, show};

pub fn export(args: &Export) -> Result<(), Failure> {
    let Export { model, output, to, quiet } = args;
    check_output(output, [model].into_iter())?;
    save(&Model::open(model)?.export(*to)?, output, *quiet)
}

pub fn merge(args: &Merge) -> Result<(), Failure> {
    let Merge { models, output, base, quiet } = args;
    check_output(output, models.iter().chain(base))?;
    let models = models.iter().map(Model::open).collect::<Result<Vec<_>, _>>()?;
    let base = base.as_ref().map(Model::open).transpose()?;
    save(&aitken::merge(&models, base.as_ref())?, output, *quiet)
}

fn save(file: &ModelFile, output: &Path, quiet: bool) -> Result<(), Failure> {
    file.save(output)?;
    if !quiet {
        let size = DecimalBytes(file.bytes().len() as u64);
        show::note(format_args!("Saved {} ({size}).", output.display()));
    }
    Ok(())
}
