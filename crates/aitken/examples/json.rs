//! Answers each line of standard input, which is a JSON record, with the model that is named.

use aitken::{JsonPredictor, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a model")?;
    let predictor = JsonPredictor::new(Model::open(path)?);
    for record in std::io::stdin().lines() {
        println!("{}", predictor.predict_with_probabilities(&record?)?);
    }
    Ok(())
}
