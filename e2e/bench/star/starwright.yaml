format: 1
name: star
description: The star workload of the benchmarks, on TPC-H data in src/.
