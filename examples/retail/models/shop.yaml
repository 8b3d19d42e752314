description: The shop's nightly exports.
files: data
