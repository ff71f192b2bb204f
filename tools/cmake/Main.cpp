//===- Main.cpp - The whole of each tool's executable ---------------------===//

extern "C" int TENSORCORE_TOOL_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return TENSORCORE_TOOL_MAIN(argc, argv); }
