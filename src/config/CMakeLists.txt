saccade_library(config PUBLIC saccade_pipeline PRIVATE PkgConfig::yaml)
