set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)
tensorcore_library(USES Dialect/Tile/IR Runtime Support)
target_link_libraries(TensorCoreSimulator PUBLIC Boost::context)
