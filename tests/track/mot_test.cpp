#include "track/mot/mot.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "support/thrown.h"

namespace saccade::track {
namespace {

std::string refusal(const std::string& text) {
  return thrown<UsageError>([&] { parse_mot(text, "det.txt"); });
}

std::string tracked(const std::string& text, const MotOptions& options = {}) {
  return format_mot(track_mot(parse_mot(text, "det.txt"), options));
}

TEST(MotText, IsReadHoweverItWasSaved) {
  const std::vector<MotRow> clean{{1, 0, -2.5F, 4, 10, 20, 0.5F}, {2, 0, 3, 4, 10, 20, 1}};
  for (const char* text : {
           "1,-1,-2.5,4,10,20,0.5,-1,-1,-1\n2,-1,3,4,10,20,1,-1,-1,-1\n",
           "2, 7, 3, 4, 10, 20, 1\r\n\r\n 1 , 7 , -2.5 , 4 , 10 , 20 , .5,\r\n",
           "# From a script\n1.0e0 -1 -2.5\t4  10 20 +0.5\r2 -1 3 4 10 20",
           "Frame;id;x;y;w;h;conf\n\"1\";;\"-2.5\";4;10;20;0.5\n2;;3;4;10;20;1\n",
       }) {
    EXPECT_EQ(parse_mot(text, "det.txt"), clean) << text;
  }
}

TEST(MotText, WithoutScoresIsTakenAsCertain) {
  EXPECT_EQ(tracked("1,-1,0,0,9,9,-1,-1,-1,-1"), "1,1,0,0,9,9,1,-1,-1,-1\n");
}

TEST(MotText, IsRefusedWithTheLineAndTheColumn) {
  const std::string good = "1,-1,0,0,9,9,1\r\n\r\n";
  EXPECT_EQ(refusal(good + "2,-1,0,0"),
            "det.txt:3: expected frame, id, left, top, width, height and score, got 4 of them");
  EXPECT_EQ(refusal(good + "2,-1,0,0,-9,9,1"),
            "det.txt:3: width: expected a number from 0 to 10000000, got -9");
  for (const auto& [line, start] : {std::pair{"2.5,-1,0,0,9,9,1", "frame"},
                                    {"-2,-1,0,0,9,9,1", "frame"},
                                    {"frame,id,x,y,w,h,score", "frame"},
                                    {"2,-1,nan,0,9,9,1", "left"},
                                    {"2;-1;0,5;0;9;9;1", "left"},
                                    {"2,-1,0,,9,9,1", "top"},
                                    {"2,-1,0,0,9,inf,1", "height"},
                                    {"2,-1,0,0,9,9,high", "score"}}) {
    EXPECT_TRUE(refusal(good + line).starts_with(std::string("det.txt:3: ") + start)) << line;
  }
}

TEST(MotText, HasALimitOnBoxesInAFrame) {
  std::string text;
  for (std::size_t count = 0; count < mot_frame_limit; ++count) {
    text += "5,-1,0,0,9,9,1\n";
  }
  EXPECT_EQ(parse_mot(text, "det.txt").size(), mot_frame_limit);
  EXPECT_EQ(refusal(text + "5,-1,0,0,9,9,1"),
            "det.txt: frame 5 has more than 1000 boxes; keep the best ones");
}

TEST(MotText, DamagedAtRandomIsTrackedOrRefused) {
  std::mt19937 random(6);
  int read = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string text = "1,-1,10,10,20,40,0.9\n2,-1,11,10,20,40,0.2\n3,-1,12,10,20,40,0.9\n";
    for (int change = 0; change < 3; ++change) {
      constexpr std::string_view letters = "0099-.e,; \"\n";
      text[random() % text.size()] = letters[random() % letters.size()];
    }
    if (const std::string message = refusal(text); !message.starts_with("det.txt:")) {
      ++read;
      ASSERT_EQ(refusal(tracked(text)), "nothing was thrown") << text;
    }
  }
  EXPECT_GT(read, 50);
}

TEST(MotTracks, KeepTheirOwnBoxesAndLeaveOutWeakOnes) {
  EXPECT_EQ(tracked("1,-1,10.1,5,20.3,40,0.9\n2,-1,11,5,20,40,0.2\n3,-1,12.7,5,20,40,0.3\n"),
            "1,1,10.1,5,20.3,40,0.9,-1,-1,-1\n3,1,12.7,5,20,40,0.3,-1,-1,-1\n");
}

TEST(MotTracks, CountMissingFramesAsTime) {
  const std::string text = "1,-1,0,0,9,9,1\n41,-1,0,0,9,9,1\n999999999999,-1,0,0,9,9,1\n";
  const auto ids = [&](double fps) {
    std::string digits;
    for (const MotRow& row : track_mot(parse_mot(text, "det.txt"), {.fps = fps})) {
      digits += std::to_string(row.track);
    }
    return digits;
  };
  EXPECT_EQ(ids(30), "112");
  EXPECT_EQ(ids(10), "123");
}

TEST(MotTracks, ForgetAStationaryObjectAfterFiveSecondsOfMissingFrames) {
  for (const auto& [next, id] : {std::pair{8, 1}, {10, 2}}) {
    std::string text;
    for (const int frame : {1, 2, 3, next}) {
      text += std::to_string(frame) + ",-1,0,0,9,9,1\n";
    }
    EXPECT_EQ(track_mot(parse_mot(text, "det.txt"), {.fps = 1}).back().track, id);
  }
}

TEST(MotText, IsReadByItsHeadingsNames) {
  for (const char* text : {
           "frame,x,y,w,h,score\n3,10,20,30,40,0.5",
           "frame,width,height,x,y,score\n3,30,40,10,20,0.5",
           "frame,id,x1,y1,x2,y2,conf\n3,-1,10,20,40,60,0.5",
           "frame,id,x0,y0,x1,y1,conf\n3,-1,10,20,40,60,0.5",
           "frame,id,ymin,xmin,ymax,xmax,conf\n3,-1,20,10,60,40,0.5",
           "frame,id,cx,cy,w,h,conf\n3,-1,25,40,30,40,0.5",
           "frame,id,x,y,w,h,class,confidence\n3,-1,10,20,30,40,2,0.5",
           "frame,id,a,b,object width,object height,e\n3,-1,10,20,30,40,0.5",
           "frame,id,x_left,y_top,x_right,y_bottom,conf\n3,-1,10,20,40,60,0.5",
           "frame,id,l,t,r,b,conf\n3,-1,10,20,40,60,0.5",
           "frame,id,x_start,y_start,end_x,end_y,conf\n3,-1,10,20,40,60,0.5",
           "frame,id,x_mid,y_mid,w,h,conf\n3,-1,25,40,30,40,0.5",
           "frame,t,r,x,y,w,h,conf\n3,7,7,10,20,30,40,0.5",
           ("<frame>, <id>, <bb_left>, <bb_top>, <bb_width>, <bb_height>, <conf>, <x>, <y>, <z>\n"
            "3,-1,10,20,30,40,0.5,-1,-1,-1"),
           (",Label,Det Score,Frame No,Left (px),Top (px),Right (px),Bottom (px)\n"
            "0,\"traffic light, red\",0.5,3,10,20,40,60\n,,,,,\n;;;\n"),
           "name\tframe\tX Center\tY Center\tW\tH\tprob\nstop sign\t3\t25\t40\t30\t40\t0.5",
           "# frame xmin ymin xmax ymax score\n3 10 20 40 60 0.5",
           "# Columns: frame id x y w h\n3 -1 10 20 30 40 0.5",
       }) {
    EXPECT_EQ(parse_mot(text, "det.txt"), (std::vector<MotRow>{{3, 0, 10, 20, 30, 40, 0.5F}}))
        << text;
  }
  EXPECT_EQ(parse_mot("frame,id,x,y,w,h,class\n1,-1,0,0,9,9,0", "det.txt").at(0).score, 1);
}

TEST(MotText, IsRefusedWhenItsHeadingDoesNotGiveABox) {
  for (const auto& [text, start] :
       {std::pair{"frame,a,b,c,d,score\n1,0,0,9,9,1", "1: the heading does not say"},
        {"frame,id,x1,y1,x2,conf\n1,-1,0,0,9,1", "1: the heading does not say"},
        {"frame,id,a,b,c,d,e\n1,-1,0,0,9,9,1", "1: the heading does not say"},
        {"frame,id,x,y,far_x,far_y\n1,-1,0,0,9,9", "1: the heading does not say"},
        {"frame,id,foot_x,foot_y,w,h\n1,-1,0,0,9,9", "1: the heading does not say"},
        {"time,x,y,w,h\n1,0,0,9,9", "1: the heading has no column named frame"},
        {"frame,x1,y1,x2,y2\n1,9,0,5,9", "2: right: expected"},
        {"frame,x1,y1,x2,y2\n1,0,0,5", "2: expected the heading's columns"}}) {
    EXPECT_TRUE(refusal(text).starts_with(std::string("det.txt:") + start)) << refusal(text);
  }
}

}  // namespace
}  // namespace saccade::track
