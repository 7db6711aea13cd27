#include "enclave-common/design.h"

#include <algorithm>

namespace sealbench {
namespace {

std::vector<Design>& registry(bool of_limits) {
  static std::vector<Design> designs;
  static std::vector<Design> limits;
  return of_limits ? limits : designs;
}

}  // namespace

RegisterDesign::RegisterDesign(Design (*describe)()) noexcept {
  Design design = describe();
  std::vector<Design>& designs = registry(design.is_limit());
  const auto later = std::find_if(designs.begin(), designs.end(),
                                  [&](const Design& other) { return other.name > design.name; });
  designs.insert(later, std::move(design));
}

const std::vector<Design>& registered_designs() { return registry(false); }
const std::vector<Design>& registered_limits() { return registry(true); }

DesignSpec DesignSpec::parse(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  for (const bool of_limits : {false, true}) {
    for (const Design& design : registry(of_limits)) {
      if (design.name != name) continue;
      const std::string_view assignments = text.substr(std::min(name.size() + 1, text.size()));
      return {design, Options(name, design.options, assignments)};
    }
  }
  std::string known;
  for (const Design& design : registered_designs()) {
    known += (known.empty() ? "" : ", ") + design.name;
  }
  throw Error(ErrorKind::kUsage,
              "unknown design '" + std::string(name) + "'; the designs are " + known);
}

std::string DesignSpec::resolved() const {
  const std::string assignments = options.all();
  return assignments.empty() ? design.name : design.name + ":" + assignments;
}

}  // namespace sealbench
