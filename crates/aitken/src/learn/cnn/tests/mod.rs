mod descriptions;
mod gradients;
mod reference;
mod statistics;
