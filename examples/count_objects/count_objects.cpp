// Prints each event, and at the end how often each label was seen.
// usage: count_objects CONFIG [SOURCE...]

#include <saccade/pipeline.h>
#include <saccade/version.h>

#include <exception>
#include <iostream>
#include <map>
#include <string>

int main(int count, char** arguments) {
  if (count < 2) {
    std::cerr << "usage: count_objects CONFIG [SOURCE...] (Saccade " << saccade::version() << ")\n";
    return 2;
  }

  std::map<std::string, int> seen;
  saccade::Callbacks callbacks;
  callbacks.on_frame = [&](const saccade::AnalysedFrame& frame) {
    for (const saccade::Object& object : frame.objects) {
      ++seen[object.label];
    }
  };
  callbacks.on_event = [](const saccade::RuleEvent& event) {
    std::cout << event.source << ": " << event.label << " at " << event.rule << '\n';
  };

  try {
    saccade::Pipeline pipeline(saccade::Configuration::from_file(arguments[1]), callbacks);
    for (int index = 2; index < count; ++index) {
      pipeline.add_source(arguments[index], arguments[index]);
    }
    pipeline.wait();
    const bool succeeded = pipeline.finish();
    for (const auto& [label, times] : seen) {
      std::cout << label << ": " << times << '\n';
    }
    return succeeded ? 0 : 1;
  } catch (const saccade::ConfigError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
