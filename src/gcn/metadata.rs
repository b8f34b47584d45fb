//! The note in which an HSA code object lists its kernels' arguments.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    pub kernels: Vec<Kernel>,
}

#[derive(Debug, Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_size: Option<[u64; 3]>,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub largest_group: Option<u64>,
}

#[derive(Debug, Deserialize)]
pub struct Argument {
    #[serde(rename = ".name", default)]
    pub name: String,
    #[serde(rename = ".type_name", default)]
    pub type_name: String,
    #[serde(rename = ".offset")]
    pub offset: u16,
    #[serde(rename = ".size")]
    pub size: u16,
    /// Such as `by_value`, `global_buffer` or `hidden_grid_dims`.
    #[serde(rename = ".value_kind")]
    pub kind: String,
    #[serde(rename = ".is_const", default)]
    pub constant: bool,
}
