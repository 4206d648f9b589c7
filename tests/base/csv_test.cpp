#include "base/csv.hpp"

#include "tests/support.hpp"

namespace cellshare {
namespace {

using Cells = std::vector<std::string>;

TEST_CASE("CSV rows are taken one at a time, with the lines that they span") {
  std::string_view text = "a, \"b,\r\n\"\"c\"\"\" ,\r\n\r19\" rack,d";
  const CsvRow first = take_csv_row(text, ',').value();
  CHECK(first.cells == Cells{"a", "b,\r\n\"c\"", ""});
  CHECK(first.lines == 2);
  const CsvRow blank = take_csv_row(text, ',').value();
  CHECK(blank.cells.empty());
  CHECK(blank.lines == 1);
  CHECK(take_csv_row(text, ',').value().cells == Cells{"19\" rack", "d"});
  CHECK(text.empty());
}

TEST_CASE("empty cells between tabs keep their places") {
  std::string_view text = "\t\"a\"\t\tb\n";
  CHECK(take_csv_row(text, '\t').value().cells == Cells{"", "a", "", "b"});
}

TEST_CASE("an open quote does not swallow the rows below") {
  for (std::string_view text : {"\"a,1", "\"a,1\nb,2\n", "\"a,1\n\"b\",2\n"}) {
    CAPTURE(text);
    CHECK_FALSE(take_csv_row(text, ',').has_value());
  }
}

TEST_CASE("a name stays text in a spreadsheet") {
  for (const std::string name :
       {"=1+1", "+a", "-a", "@a", "\tb", "007", "1e5", "2024-01", "mar-1", "Sept2", "TRUE"})
    CHECK(csv_text_cell(name) == "'" + name);
  for (const std::string name : {"", "web-0", "may", "march-madness", "marketing-1", "Tesla T4"})
    CHECK(csv_text_cell(name) == name);
  CHECK(csv_text_cell("=A1,\"b\"") == "\"'=A1,\"\"b\"\"\"");
}

}  // namespace
}  // namespace cellshare
