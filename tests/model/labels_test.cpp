#include "model/labels.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/families/selection.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::model {
namespace {

TEST(Labels, ReadsPythonAndJsonLiterals) {
  const Labels expected{"cat", "it's, [a] dog"};
  for (const char* literal :
       {R"(['cat', "it's, [a] dog"])", R"([ 'cat','it\'s, [a] dog', ])",
        R"({1: "it's, [a] dog", 0: 'cat'})", R"({"0": "cat", "1": "it's, [a] dog"})"}) {
    EXPECT_EQ(parse_names(literal), expected) << literal;
  }
  EXPECT_EQ(parse_names(R"(['caf\xe9', "\u732b", "\ud83d\udc08", '猫 ', 'a\\b'])"),
            (Labels{"café", "猫", "🐈", "猫 ", "a\\b"}));
  EXPECT_EQ(parse_names("[384, 640]"), (Labels{"384", "640"}));
}

TEST(Labels, RefusesLiteralsThatAreBrokenOrMisnumbered) {
  for (const char* literal : {"", "cat, dog", "['cat'", "['cat", "['a' 'b']", "['a'] x", "['\\",
                              "['\\xzz']", "{1: 'a'}", "{0: 'a', 0: 'b'}", "{'a': 0}", "[,]"}) {
    EXPECT_EQ(parse_names(literal), std::nullopt) << literal;
  }
}

TEST(Labels, ReadsAFileAsWindowsSavesIt) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_labels(folder.write("labels.txt", "\xEF\xBB\xBF hot dog \r\n\r\n007\r\n\r\n")),
            (Labels{"hot dog", "007"}));
}

TEST(Labels, ReadsAFileOfJson) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_labels(folder.write("labels.json", "[\r\n  \"cat\",\r\n  \"dog\"\r\n]\r\n")),
            (Labels{"cat", "dog"}));
}

TEST(Labels, RefusesAFileInASingleByteEncoding) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_labels(folder.write("good.txt", "café\n猫🐈")), (Labels{"café", "猫🐈"}));
  for (const char* text : {"caf\xE9", "\xE9t\xE9", "5 \xB5m", "gr\xFCn"}) {
    EXPECT_THROW(read_labels(folder.write("latin.txt", text)), UsageError) << text;
  }
}

TEST(Labels, DefaultToCocoForEightyClassesAndOtherwiseToNumbers) {
  EXPECT_EQ(name_classes(80, false, {}, "").labels.at(79), "toothbrush");
  EXPECT_EQ(name_classes(91, false, {}, "").labels.at(90), "90");
}

TEST(Labels, SparseCocoIdsBecomeTheUsualEighty) {
  const Classes classes = name_classes(91, true, {}, "");
  EXPECT_EQ(std::ranges::count(classes.ids, -1), 11);
  for (const auto& [id, label] : {std::pair{1, "person"},
                                  {13, "stop sign"},
                                  {27, "backpack"},
                                  {44, "bottle"},
                                  {67, "dining table"},
                                  {70, "toilet"},
                                  {90, "toothbrush"}}) {
    EXPECT_EQ(classes.labels.at(classes.ids.at(id)), label);
  }
  EXPECT_EQ(name_classes(91, true, Labels(91, "x"), "").ids.at(12), 12);
}

TEST(Labels, AWrongCountIsAnError) {
  EXPECT_THROW(name_classes(3, false, Labels{"a", "b"}, "labels.txt"), UsageError);
}

TEST(Labels, ComeFromAnyExportersKey) {
  EXPECT_EQ(metadata_labels({{"id2label", R"({"1": "b", "0": "a"})"}}), (Labels{"a", "b"}));
  EXPECT_EQ(metadata_labels({{"classes", "80"}}), std::nullopt);
  EXPECT_THROW(metadata_labels({{"names", "a, b"}}), UsageError);
}

TEST(Selection, ClassesAreKeptInAnyLetterCase) {
  const Labels labels{"Crane", "dog", "crane", "cat"};
  EXPECT_EQ(class_thresholds({.classes = {"CRANE", " cat"}}, labels, 0.25F),
            (ClassThresholds{0.25F, INFINITY, 0.25F, 0.25F}));
}

TEST(Selection, AClassKeepsItsOwnConfidenceUnlessItIsLeftOut) {
  const ModelOptions options{
      .confidence = 0.5F, .classes = {"a", "b"}, .class_confidence = {{"B", 0.05F}, {"c", 0.9F}}};
  const ClassThresholds scores = class_thresholds(options, Labels{"a", "b", "c"}, 0.25F);
  EXPECT_EQ(scores, (ClassThresholds{0.5F, 0.05F, INFINITY}));
  EXPECT_EQ(lowered(scores, 0.1F), (ClassThresholds{0.1F, 0.05F, INFINITY}));
}

TEST(Selection, AnUnknownLabelGetsItsKeyAndTheNearest) {
  const ModelOptions options{.class_confidence = {{"dogs", 0.5F}}};
  EXPECT_EQ(thrown<UsageError>([&] { class_thresholds(options, Labels{"cat", "dog"}, 0); }),
            "model.class_confidence: the model has no label 'dogs'; did you mean dog?");
}

}  // namespace
}  // namespace saccade::model
