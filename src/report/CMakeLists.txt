weigh_layer(report USES pick publish LIBS JsonCpp::JsonCpp TBB::tbb)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS WEIGH_VERSION="${PROJECT_VERSION}")
