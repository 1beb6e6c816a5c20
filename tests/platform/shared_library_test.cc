#include "platform/shared_library.h"

#include <gtest/gtest.h>

#include <string>

#include "support/outcome.h"

namespace torre {
namespace {

std::string complaint(std::string_view module, const char* symbol) {
  return test::outcome_of([&] { load_module_symbol(module, symbol); });
}

TEST(SharedLibrary, CallsIntoAModuleBesideTheProgram) {
  void* symbol = load_module_symbol("torre-stand-in", "answer");
  EXPECT_EQ(reinterpret_cast<int (*)()>(symbol)(), 42);
  EXPECT_EQ(binary_containing(symbol).stem(), "torre-stand-in");
}

TEST(SharedLibrary, NamesAMissingModuleAndWhereItLooked) {
  const std::string message = complaint("torre-absent", "answer");
  EXPECT_TRUE(message.starts_with("torre-absent.")) << message;
  EXPECT_TRUE(message.contains((std::filesystem::path("backend") / "absent").string())) << message;
}

TEST(SharedLibrary, NamesAMissingSymbol) {
  EXPECT_TRUE(complaint("torre-stand-in", "question").contains("does not export question"));
}

TEST(SharedLibrary, TellsWhichBinaryHoldsAnAddress) {
  static const int in_program = 0;
  EXPECT_EQ(binary_containing(&in_program).stem(), "platform_test");
  EXPECT_TRUE(binary_containing(&in_program).is_absolute());
  EXPECT_TRUE(binary_containing(nullptr).empty());
}

}  // namespace
}  // namespace torre
